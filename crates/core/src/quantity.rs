//! Exact resource quantities, as Kubernetes parses, compares, adds and prints them.

mod nanos;
mod parse;
#[cfg(test)]
mod properties;

use std::{cmp::Ordering, fmt, ops::AddAssign, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use self::nanos::Nanos;
pub use self::parse::Error;

/// The suffixes for 10^-9, 10^-6 and so on.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// The suffixes for 1024, 1024^2 and so on.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANOS_PER_UNIT: i128 = 1_000_000_000;

/// The kind of suffix that a quantity is printed with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    /// `1500m`, `2`, `3G`
    #[default]
    Decimal,
    /// `512Mi`
    Binary,
    /// `12e6`
    Exponent,
}

/// An amount such as `250m` or `1.5Gi`. Quantities compare by value, whatever their spelling.
///
/// Values below 10^29 need no heap. Values from 10^1000 up are refused.
#[derive(Clone, Debug, Default)]
pub struct Quantity {
    nanos: Nanos,
    family: Family,
    /// The power of ten by which Kubernetes would hold the digits. Only [`Self::to_f64`] shows it.
    scale: i16,
}

impl Quantity {
    /// Whether the value is zero.
    pub fn is_zero(&self) -> bool {
        self.nanos == Nanos::Small(0)
    }

    /// The same value, printed with another kind of suffix.
    #[must_use]
    pub fn in_family(self, family: Family) -> Self {
        Self { family, ..self }
    }

    /// Rounded away from zero to thousandths.
    #[must_use]
    pub fn round_to_millis(&self) -> Self {
        Self { nanos: self.nanos.round_away(NANOS_PER_UNIT / 1000), family: self.family, scale: -3 }
    }

    /// Rounded away from zero to a whole number.
    #[must_use]
    pub fn round_to_whole(&self) -> Self {
        Self { nanos: self.nanos.round_away(NANOS_PER_UNIT), family: self.family, scale: 0 }
    }

    /// The digits times a power of ten, as in Kubernetes: `700m` is 0.7000000000000001.
    /// A value too large for a double is infinite.
    pub fn to_f64(&self) -> f64 {
        let scale = i32::from(self.scale);
        let digits = format!("{}e{}", self.nanos, -9 - scale).parse().unwrap_or(f64::NAN);
        if self.is_zero() { 0.0 } else { digits * 10_f64.powi(scale) }
    }

    /// The count and suffix, for a whole value of at least 1024.
    fn binary_parts(&self) -> Option<(i128, &'static str)> {
        let Nanos::Small(nanos) = self.nanos else { return None };
        let whole = nanos / NANOS_PER_UNIT;
        if nanos % NANOS_PER_UNIT != 0 || whole.abs() < 1024 {
            return None;
        }
        let steps = (whole.trailing_zeros() as usize / 10).min(BINARY_SUFFIXES.len());
        Some((whole >> (steps * 10), steps.checked_sub(1).map_or("", |step| BINARY_SUFFIXES[step])))
    }
}

/// While the sum is zero, it takes the family of what is added.
impl AddAssign<&Self> for Quantity {
    fn add_assign(&mut self, other: &Self) {
        if self.is_zero() {
            self.clone_from(other);
        } else {
            self.nanos = self.nanos.plus(&other.nanos);
            self.scale = self.scale.min(other.scale);
        }
    }
}

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self { nanos: Nanos::Small(i128::from(whole) * NANOS_PER_UNIT), ..Self::default() }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

/// An integer and the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return f.write_str("0");
        }
        if self.family == Family::Binary
            && let Some((count, suffix)) = self.binary_parts()
        {
            return write!(f, "{count}{suffix}");
        }
        let digits = self.nanos.to_string();
        let mut steps = (digits.len() - digits.trim_end_matches('0').len()) / 3;
        if self.family != Family::Exponent {
            steps = steps.min(DECIMAL_SUFFIXES.len() - 1);
        }
        f.write_str(&digits[..digits.len() - steps * 3])?;
        match self.family {
            Family::Exponent if steps == 3 => Ok(()),
            Family::Exponent => write!(f, "e{}", steps.cast_signed() * 3 - 9),
            Family::Decimal | Family::Binary => f.write_str(DECIMAL_SUFFIXES[steps]),
        }
    }
}

/// Strict: spaces are refused.
impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse::quantity(text)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// As Kubernetes reads JSON: a string, whose outer spaces are ignored; a number; or null for zero.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl de::Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity { nanos: Nanos::Small(i128::from(number) * NANOS_PER_UNIT), ..Quantity::default() })
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        // Go writes a double with an exponent outside this range, and that decides the family.
        let plain = number == 0.0 || (1e-6..1e21).contains(&number.abs());
        self.visit_str(&if plain { format!("{number}") } else { format!("{number:e}") })
    }

    fn visit_unit<E: de::Error>(self) -> Result<Quantity, E> {
        Ok(Quantity::default())
    }
}

#[cfg(test)]
mod tests;
