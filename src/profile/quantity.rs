//! Kubernetes quantities and JSON numbers, compared exactly.

use std::cmp::Ordering;

/// `digits × 10^exponent`, with no trailing zero in `digits`, so that equal amounts are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity {
    digits: i128,
    exponent: i32,
}

impl Quantity {
    pub const ZERO: Self = Self { digits: 0, exponent: 0 };
    pub const MEBIBYTE: Self = Self { digits: 1 << 20, exponent: 0 };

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
            "" => return Some(Self::ZERO),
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

    /// The nearest float, for arithmetic in templates.
    pub fn approximate(self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN)
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.digits.signum() != other.digits.signum() {
            return self.digits.cmp(&other.digits);
        }
        // By the place of the first digit, and then digit by digit, which cannot overflow.
        let place =
            |amount: &Self| i64::from(amount.digits.abs().checked_ilog10().unwrap_or(0)) + i64::from(amount.exponent);
        let digits = |amount: &Self| amount.digits.abs().to_string();
        let by_size = place(self).cmp(&place(other)).then_with(|| digits(self).cmp(&digits(other)));
        if self.digits < 0 { by_size.reverse() } else { by_size }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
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
