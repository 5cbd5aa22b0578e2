//! From text to a quantity, in time that does not depend on the exponent.

use num_bigint::BigInt;

use super::{BINARY_SUFFIXES, DECIMAL_SUFFIXES, Family, NANOS_PER_UNIT, Nanos, Quantity};

/// Long enough for anything that we print.
const MAX_BYTES: usize = 1024;
const MAX_WHOLE_DIGITS: i64 = 1000;
const BINARY_CAP: i128 = i64::MAX as i128 * NANOS_PER_UNIT;

/// Why a text is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is not digits and a known suffix.
    #[error("{0:?} is not a quantity such as 250m, 1.5Gi or 1e3")]
    Malformed(String),
    /// Its value is 10^1000 or more.
    #[error("the quantity {0:?} is too large: the limit is 1e{MAX_WHOLE_DIGITS}")]
    TooLarge(String),
    /// It is longer than 1,024 bytes.
    #[error("a quantity of {0} bytes is too long: the limit is {MAX_BYTES}")]
    TooLong(usize),
}

pub(super) fn quantity(text: &str) -> Result<Quantity, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLong(text.len()));
    }
    let malformed = || Error::Malformed(text.into());
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let (mut family, tens, twos) = read_suffix(suffix).filter(|_| !text.is_empty()).ok_or_else(malformed)?;

    let digits = || whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0');
    let count = length(digits().count());
    let scale = tens.saturating_sub(length(fraction.len()));
    if count == 0 {
        return Ok(Quantity { family, ..Quantity::default() });
    }
    if family != Family::Binary && scale.saturating_add(count) > MAX_WHOLE_DIGITS {
        return Err(Error::TooLarge(text.into()));
    }

    // Anything smaller still rounds to 1n.
    let shift = scale.max(-count - 30) + 9;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut nanos = small(digits(), shift, twos, sign).unwrap_or_else(|| big(digits(), shift, twos, sign));

    // Kubernetes keeps short digits as written, and all others in nanos.
    let written = length(whole.trim_start_matches('0').len().max(1) + fraction.len());
    let as_written = match family {
        Family::Binary => fraction.is_empty() && written + i64::from(twos) * 3 / 10 < 15,
        Family::Decimal | Family::Exponent => written <= 18 && scale >= -9,
    };
    if family == Family::Binary {
        nanos = nanos.clamp(Nanos::Small(-BINARY_CAP), Nanos::Small(BINARY_CAP));
        if matches!(nanos, Nanos::Small(nanos) if nanos.abs() < NANOS_PER_UNIT) {
            family = Family::Decimal;
        }
    }
    let scale = i16::try_from(scale).ok().filter(|_| as_written).unwrap_or(-9);
    Ok(Quantity { nanos, family, scale })
}

fn length(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The family, and the powers of ten and of two that the suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Family, i64, u32)> {
    if let Some((step, _)) = (-3..).zip(DECIMAL_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((Family::Decimal, step * 3, 0));
    }
    if let Some((step, _)) = (1..).zip(BINARY_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((Family::Binary, 0, step * 10));
    }
    Some((Family::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0))
}

/// `digits * 10^tens * 2^twos`, if that is whole and fits.
fn small(mut digits: impl Iterator<Item = u8>, tens: i64, twos: u32, sign: i128) -> Option<Nanos> {
    let number =
        digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let factor = 10_i128.checked_pow(tens.try_into().ok()?)?.checked_mul(sign << twos)?;
    number.checked_mul(factor).map(Nanos::Small)
}

/// `digits * 10^tens * 2^twos`, rounded away from zero.
fn big(digits: impl Iterator<Item = u8>, tens: i64, twos: u32, sign: i128) -> Nanos {
    let number = digits.fold(BigInt::ZERO, |sum, digit| sum * 10_u8 + (digit - b'0')) << twos;
    let power = BigInt::from(10).pow(tens.unsigned_abs().try_into().unwrap_or_default());
    let magnitude = if tens < 0 { (number + &power - 1_u8) / power } else { number * power };
    (magnitude * sign).into()
}
