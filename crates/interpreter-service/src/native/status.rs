//! A status being put together, and the two answers that it can become.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use smol_str::SmolStr;

use super::{Outcome, object::Fields, path::Source};
use crate::api::{answer::Answer, error::Error, patch::Patch, request::Request};

/// Members are written in order of name, as Karmada sends them. So are those of the types that go
/// in here, which lets a status that is up to date be recognised by its text.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Status(BTreeMap<SmolStr, Box<RawValue>>);

impl Status {
    pub(super) fn copy_of(fields: &Fields<'_>) -> Self {
        Self(fields.iter().map(|(name, value)| (name.clone(), value.to_owned())).collect())
    }

    pub(super) fn set(&mut self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        self.0.insert(name.into(), to_raw_value(value).map_err(Error::invalid)?);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Go's `omitempty`.
    pub(super) fn set_or_omit(&mut self, name: &'static str, value: &impl Serialize) -> Result<(), Error> {
        let value = to_raw_value(value).map_err(Error::invalid)?;
        if is_zero(&value) || matches!(value.get(), "[]" | "{}") {
            self.0.remove(name);
        } else {
            self.0.insert(SmolStr::new_static(name), value);
        }
        Ok(())
    }

    /// The answer to `InterpretStatus`.
    pub(super) fn report(&self) -> Outcome {
        to_raw_value(self).map(Answer::Status).map_err(Error::invalid)
    }

    /// The answer to `AggregateStatus`: this status in place of `current`, unless they say the same.
    pub(super) fn replace(&self, current: &Fields<'_>) -> Outcome {
        let mut patch = Patch::default();
        let new = self.0.iter().map(|(name, value)| (name, &**value));
        if !new.filter_map(significant).eq(current.iter().filter_map(significant)) {
            patch.add("/status", self)?;
        }
        Ok(Answer::Patch(patch))
    }

    /// As [`Self::replace`], for a custom kind. Its API server stores a zero, which then differs from nothing.
    pub(super) fn replace_exactly(&self, current: &Fields<'_>) -> Outcome {
        let mut patch = Patch::default();
        let new = self.0.iter().map(|(name, value)| (name, value.get()));
        if !new.eq(current.iter().map(|(name, value)| (name, value.get()))) {
            patch.add("/status", self)?;
        }
        Ok(Answer::Patch(patch))
    }
}

fn is_zero(value: &RawValue) -> bool {
    matches!(value.get(), "null" | "0" | r#""""#)
}

fn significant<'a>((name, value): (&'a SmolStr, &'a RawValue)) -> Option<(&'a SmolStr, &'a str)> {
    (!is_zero(value)).then(|| (name, value.get()))
}

/// The answer for an object without a status. It is `{}`, because Karmada refuses null.
pub(super) fn none() -> Outcome {
    Status::default().report()
}

/// `InterpretStatus` for every kind that has no rule of its own.
pub(crate) fn whole(request: &Request<'_>) -> Outcome {
    let status: Fields<'_> = Source::desired(request)?.get("status")?.unwrap_or_default();
    to_raw_value(&status).map(Answer::Status).map_err(Error::invalid)
}

/// The first of `phases` that a member is in, or none. A member that has not reported is pending.
pub(super) fn first_phase<'a>(
    phases: &[&'static str],
    members: &(impl Iterator<Item = Option<&'a str>> + Clone),
) -> Option<&'static str> {
    phases.iter().copied().find(|phase| members.clone().any(|member| member.unwrap_or("Pending") == *phase))
}
