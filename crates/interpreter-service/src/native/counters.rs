//! The counts in a status, which members report and the hub adds up.

use super::{
    object::{Fields, Member},
    status::Status,
};
use crate::api::error::Error;

pub(super) struct Counters {
    /// Written even when zero.
    pub(super) always: &'static [&'static str],
    /// Left out when zero.
    pub(super) unless_zero: &'static [&'static str],
}

impl Counters {
    /// A status with only the counts of an object's own.
    pub(super) fn copy(&self, own: &Fields<'_>) -> Result<Status, Error> {
        self.write(Status::default(), |name| own.read(name, "object.status"))
    }

    /// `status` with each count set to its sum over the members.
    pub(super) fn sum(&self, status: Status, members: &[Member<Fields<'_>>]) -> Result<Status, Error> {
        self.write(status, |name| sum(name, members))
    }

    fn write(&self, mut status: Status, count: impl Fn(&str) -> Result<i32, Error>) -> Result<Status, Error> {
        for name in self.always {
            status.set(name, &count(name)?)?;
        }
        for name in self.unless_zero {
            status.set_or_omit(name, &count(name)?)?;
        }
        Ok(status)
    }
}

/// One count, added up over the members.
pub(super) fn sum(name: &str, members: &[Member<Fields<'_>>]) -> Result<i32, Error> {
    let mut total = 0;
    for member in members {
        total += i64::from(member.read::<i32>(name)?);
    }
    i32::try_from(total).map_err(|_| Error::Invalid(format!("the sum of {name}, {total}, exceeds 32 bits")))
}
