//! Tells a downgrade from an upgrade.

use std::cmp::Ordering;

/// Whether `new` is an earlier version than `old`. Names such as `latest` have no order.
pub fn is_lower(new: &str, old: &str) -> bool {
    let (Some((new_release, new_suffix)), Some((old_release, old_suffix))) = (split(new), split(old)) else {
        return false;
    };
    let by_suffix = || match (is_prerelease(new_suffix), is_prerelease(old_suffix)) {
        (true, false) => Ordering::Less,
        (false, true) => Ordering::Greater,
        (true, true) => pieces(new_suffix).cmp(pieces(old_suffix)),
        (false, false) => Ordering::Equal,
    };
    new_release.cmp(&old_release).then_with(by_suffix).is_lt()
}

/// Digits as a value that sorts by size, however many there are.
type Number<'a> = (usize, &'a str);

fn number(digits: &str) -> Number<'_> {
    let digits = digits.trim_start_matches('0');
    (digits.len(), digits)
}

/// The dotted numbers without trailing zeros, so that 15 is 15.0.0, and what follows them.
fn split(version: &str) -> Option<(Vec<Number<'_>>, &str)> {
    let version = version.trim().trim_start_matches(['v', 'V']);
    if !version.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    let mut release: Vec<_> = version[..end].split('.').map(number).collect();
    while release.pop_if(|last| last.0 == 0).is_some() {}
    Some((release, version[end..].trim_start_matches('-')))
}

/// `-rc1` comes before its release; `-alpine` and `+build5` are that release.
fn is_prerelease(suffix: &str) -> bool {
    ["alpha", "beta", "rc", "pre", "dev"].iter().any(|word| suffix.starts_with(word))
}

fn pieces(suffix: &str) -> impl Iterator<Item = (&str, Number<'_>)> {
    suffix.split(['.', '-']).map(|piece| {
        let word = piece.trim_end_matches(|c: char| c.is_ascii_digit());
        (word, number(&piece[word.len()..]))
    })
}
