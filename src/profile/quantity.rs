//! Kubernetes quantities and JSON numbers, compared exactly.

/// `digits × 10^exponent`, with no trailing zero in `digits`, so that equal amounts are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    digits: i128,
    exponent: i32,
}

impl Quantity {
    /// `None` for text that is no quantity, or that has more than 38 significant digits.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (powers_of_1024, powers_of_ten) = scale(suffix)?;

        let written = format!("{whole}{fraction}");
        let significant = written.trim_end_matches('0');
        let digits: i128 = match significant {
            "" if written.is_empty() => return None,
            "" => return Some(Self { digits: 0, exponent: 0 }),
            _ => significant.parse().ok()?,
        };
        let shift = i32::try_from(written.len() - significant.len()).ok()? - i32::try_from(fraction.len()).ok()?;
        let mut exponent = powers_of_ten.checked_add(shift)?;
        let mut digits = digits.checked_mul(1024_i128.pow(powers_of_1024))?;
        while digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent.checked_add(1)?);
        }
        Some(Self { digits: if text.starts_with('-') { -digits } else { digits }, exponent })
    }

    pub fn is_negative(self) -> bool {
        self.digits < 0
    }

    /// The nearest float, for arithmetic in templates.
    pub fn approximate(self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN)
    }
}

/// What a suffix multiplies by, as powers of 1024 and of ten.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((-9..).step_by(3));
    let mut known = binary.map(|(name, n)| (name, (n, 0))).chain(decimal.map(|(name, n)| (name, (0, n))));
    match known.find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}
