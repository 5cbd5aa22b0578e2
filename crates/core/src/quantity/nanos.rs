//! An integer of any size that stays off the heap while it fits 128 bits.

use std::{cmp::Ordering, fmt};

use num_bigint::BigInt;

/// A count of 10^-9 units. `Big` never holds a value that fits `Small`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Nanos {
    Small(i128),
    Big(Box<BigInt>),
}

impl Nanos {
    pub(super) fn plus(&self, other: &Self) -> Self {
        if let (Self::Small(a), Self::Small(b)) = (self, other)
            && let Some(sum) = a.checked_add(*b)
        {
            return Self::Small(sum);
        }
        (self.to_big() + other.to_big()).into()
    }

    /// The nearest multiple of `step` that is at least as far from zero.
    pub(super) fn round_away(&self, step: i128) -> Self {
        let rest = match self {
            Self::Small(nanos) => nanos % step,
            Self::Big(nanos) => i128::try_from(&**nanos % step).unwrap_or_default(),
        };
        self.plus(&Self::Small(rest.signum() * step - rest))
    }

    fn to_big(&self) -> BigInt {
        match self {
            Self::Small(nanos) => BigInt::from(*nanos),
            Self::Big(nanos) => (**nanos).clone(),
        }
    }
}

impl Default for Nanos {
    fn default() -> Self {
        Self::Small(0)
    }
}

impl From<BigInt> for Nanos {
    fn from(nanos: BigInt) -> Self {
        i128::try_from(&nanos).map_or_else(|_| Self::Big(Box::new(nanos)), Self::Small)
    }
}

impl PartialOrd for Nanos {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Nanos {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) => a.cmp(b),
            _ => self.to_big().cmp(&other.to_big()),
        }
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Small(nanos) => nanos.fmt(f),
            Self::Big(nanos) => nanos.fmt(f),
        }
    }
}
