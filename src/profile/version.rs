//! Tells a downgrade from an upgrade, in plain versions and in image references.

use std::cmp::Ordering::{self, Equal, Greater, Less};

/// Words that put a version before its release, from the earliest to the latest.
const PRERELEASES: [&[&str]; 6] = [
    &["dev", "snapshot", "nightly"],
    &["alpha", "a"],
    &["beta", "b"],
    &["milestone", "m"],
    &["pre", "preview"],
    &["rc", "cr"],
];
/// Words that, with a number, put a version after its release.
const PATCHES: [&str; 8] = ["p", "r", "u", "sp", "post", "patch", "hotfix", "rev"];
/// Base images whose own number stands before the version, as in `ubi8-16.4-0`.
const BASE_IMAGES: [&str; 3] = ["ubi", "centos", "rhel"];

/// Whether `new` is an earlier version than `old`.
pub fn is_lower(new: &str, old: &str) -> bool {
    order(new, old) == Some(Less)
}

/// How `new` compares with `old`. `None` where nobody could tell from the text, as for `latest`,
/// a commit, a digest or another image.
pub fn order(new: &str, old: &str) -> Option<Ordering> {
    let (new, old) = (new.trim().to_lowercase(), old.trim().to_lowercase());
    if new == old {
        return Some(Equal);
    }
    let (new, old) = (ImageReference::parse(&new), ImageReference::parse(&old));
    let by_tag = Version::parse(new.tag).zip(Version::parse(old.tag)).and_then(|(new, old)| new.order(&old));
    if let Some((new_image, old_image)) = new.image.zip(old.image).filter(|(new, old)| new != old) {
        // `spilo-16` has the version in its name. Any other image may still hold the same product,
        // so a lower tag counts, and a higher one proves nothing.
        let by_name = Version::parse(new_image).zip(Version::parse(old_image)).and_then(|(new, old)| new.order(&old));
        return by_name.filter(|order| order.is_ne()).or(by_tag.filter(|order| order.is_lt()));
    }
    let is_other_content = new.digest.zip(old.digest).is_some_and(|(new, old)| new != old);
    by_tag.filter(|order| order.is_ne() || !is_other_content)
}

/// `registry:5000/path/image:tag@digest`, or a plain version, which is all tag.
struct ImageReference<'a> {
    image: Option<&'a str>,
    tag: &'a str,
    digest: Option<&'a str>,
}

impl<'a> ImageReference<'a> {
    fn parse(text: &'a str) -> Self {
        let (text, digest) = text.split_once('@').map_or((text, None), |(text, digest)| (text, Some(digest)));
        let last = text.rsplit('/').next().unwrap_or(text);
        // A time of day and a package's epoch have colons too.
        let is_image = text.contains('/') || !last.starts_with(|c: char| c.is_ascii_digit());
        match last.split_once(':').filter(|_| is_image) {
            Some(("sha256" | "sha512", _)) => Self { image: None, tag: "", digest: Some(last) },
            Some((image, tag)) => Self { image: Some(image), tag, digest },
            None => Self { image: None, tag: last, digest },
        }
    }
}

/// Digits as a value that sorts by size, however many there are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Number<'a>(usize, &'a str);

impl<'a> Number<'a> {
    fn of(digits: &'a str) -> Self {
        let digits = digits.trim_start_matches('0');
        Self(digits.len(), digits)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Number(Number<'a>),
    /// Letters, or a whole commit hash.
    Word(&'a str),
}

struct Version<'a> {
    /// What stands before the first number, such as `release`, without a `v`.
    prefix: &'a str,
    /// Without trailing zeros, so that 15 is 15.0.0.
    release: Vec<Number<'a>>,
    suffix: Vec<Token<'a>>,
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let is_base_image = |piece: &str| BASE_IMAGES.contains(&piece.trim_end_matches(|c: char| c.is_ascii_digit()));
        let text = text.split_once('-').filter(|(first, _)| is_base_image(first)).map_or(text, |(_, rest)| rest);
        let first_with_digits = pieces(text).find(|piece| piece.contains(|c: char| c.is_ascii_digit()))?;
        if is_hash(first_with_digits) {
            return None;
        }
        let (prefix, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let is_dashed_date = is_year(rest) && rest[4..].starts_with('-');
        let separators = if is_dashed_date { &['.', '_', '-'][..] } else { &['.', '_'] };

        let (mut release, mut rest) = (Vec::new(), rest);
        loop {
            let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            match release.is_empty() && digits.len() == 8 && is_year(digits) {
                true => release.extend([&digits[..4], &digits[4..6], &digits[6..]].map(Number::of)),
                false => release.push(Number::of(digits)),
            }
            let continues = |next: &&str| {
                next.starts_with(|c: char| c.is_ascii_digit()) && !pieces(next).next().is_some_and(is_hash)
            };
            match after.strip_prefix(separators).filter(continues) {
                Some(next) => rest = next,
                None => {
                    while release.pop_if(|last| last.0 == 0).is_some() {}
                    let prefix = prefix.strip_suffix('v').unwrap_or(prefix);
                    let prefix = prefix.trim_matches(|c: char| !c.is_alphanumeric());
                    return Some(Self { prefix, release, suffix: pieces(after).flat_map(tokens).collect() });
                }
            }
        }
    }

    fn order(&self, other: &Self) -> Option<Ordering> {
        if self.prefix != other.prefix {
            return None;
        }
        let ((stage, suffix), (other_stage, other_suffix)) = (self.stage(), other.stage());
        match self.release.cmp(&other.release).then(stage.cmp(&other_stage)) {
            Equal => order_suffixes(suffix, other_suffix, stage < PRERELEASES.len()),
            order => Some(order),
        }
    }

    /// How far it is on the way to its release, and the rest of its suffix.
    fn stage(&self) -> (usize, &[Token<'a>]) {
        let stage = match &self.suffix[..] {
            // In `1.1.1a`, a lone letter is no prerelease.
            [Token::Word(word), rest @ ..] if word.len() > 1 || matches!(rest, [Token::Number(_), ..]) => {
                PRERELEASES.iter().position(|words| words.contains(word)).map(|stage| (stage, rest))
            }
            _ => None,
        };
        stage.unwrap_or((PRERELEASES.len(), &self.suffix))
    }
}

/// Suffixes have an order as far as their words agree: `-r3` and `-r10`, but not `-alpine` and `-slim`.
fn order_suffixes(a: &[Token], b: &[Token], is_continued: bool) -> Option<Ordering> {
    let shared = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    let (a, b, is_continued) = (&a[shared..], &b[shared..], is_continued || shared > 0);
    match (a, b) {
        ([], []) => Some(Equal),
        ([Token::Number(x), ..], [Token::Number(y), ..]) => Some(x.cmp(y)),
        // Straight after the release, `-1` comes before it in SemVer and after it in packages.
        ([Token::Number(_), ..], []) if is_continued => Some(Greater),
        ([Token::Word(word), Token::Number(_), ..], []) if PATCHES.contains(word) => Some(Greater),
        ([], _) => order_suffixes(b, a, is_continued).map(Ordering::reverse),
        _ => None,
    }
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|piece| !piece.is_empty())
}

fn tokens(piece: &str) -> Vec<Token<'_>> {
    if is_hash(piece) {
        return vec![Token::Word(piece)];
    }
    let runs = piece.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let runs = runs.filter_map(|run| str::from_utf8(run).ok());
    runs.map(|run| if run.as_bytes()[0].is_ascii_digit() { Token::Number(Number::of(run)) } else { Token::Word(run) })
        .collect()
}

/// A commit, also with the `g` that `git describe` puts before it.
fn is_hash(piece: &str) -> bool {
    let hex = piece.strip_prefix('g').unwrap_or(piece);
    hex.len() >= 7 && hex.chars().all(|c| c.is_ascii_hexdigit()) && !piece.chars().all(|c| c.is_ascii_digit())
}

fn is_year(text: &str) -> bool {
    text.get(..4).and_then(|year| year.parse().ok()).is_some_and(|year: u16| (1990..2200).contains(&year))
}
