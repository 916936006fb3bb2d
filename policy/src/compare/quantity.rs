//! Kubernetes quantities, compared exactly.

/// `digits × 10^exponent`, with no trailing zero in `digits`, so equal amounts are equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantity {
    negative: bool,
    digits: u128,
    exponent: i64,
}

impl Quantity {
    /// `None` if the text is no quantity, or has more than about 38 significant digits.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let (factor, scale) = multiplier(suffix)?;
        let mut digits = whole
            .bytes()
            .chain(fraction.bytes())
            .try_fold(0u128, |sum, digit| {
                sum.checked_mul(10)?.checked_add(u128::from(digit - b'0'))
            })?
            .checked_mul(factor)?;
        if digits == 0 {
            return Some(Self {
                negative: false,
                digits,
                exponent: 0,
            });
        }
        let mut exponent = i64::from(scale) - i64::try_from(fraction.len()).ok()?;
        while digits.is_multiple_of(10) {
            digits /= 10;
            exponent += 1;
        }
        Some(Self {
            negative: text.starts_with('-'),
            digits,
            exponent,
        })
    }
}

/// A suffix as a binary factor and a power of ten.
fn multiplier(suffix: &str) -> Option<(u128, i32)> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some((_, scale)) = DECIMAL
        .iter()
        .zip((-9..).step_by(3))
        .find(|(s, _)| **s == suffix)
    {
        return Some((1, scale));
    }
    if let Some(position) = BINARY.iter().position(|s| *s == suffix) {
        return Some((1 << (10 * (position + 1)), 0));
    }
    Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}
