//! The Retain fixes: an update that the member's API server accepts, whatever its admission has changed.
//!
//! A field that cannot be updated keeps the member's value. The template cannot have changed there,
//! because Karmada's own API server holds it to the same rules. Any other field follows the template.

pub(super) mod claim;
pub(super) mod job;
pub(super) mod pod;
mod scheduling;
pub(super) mod service;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Outcome, object::Fields};
use crate::api::{answer::Answer, error::Error, fix::Fix, go_json, patch::Patch, request::Request};

/// The answer of `fixed` if `fix` is on and has one, else Karmada's. Karmada's is worked out either way, so
/// that a request which it refuses is refused with the fix too.
pub(super) fn with_fix(
    request: &Request<'_>,
    karmadas: Answer,
    fix: Fix,
    fixed: fn(&Request<'_>) -> Result<Option<Answer>, Error>,
) -> Outcome {
    Ok(if request.fixes.has(fix) { fixed(request)?.unwrap_or(karmadas) } else { karmadas })
}

/// The same part of the desired and of the observed object. A part that is absent is empty.
struct Pair<'a> {
    desired: Fields<'a>,
    observed: Fields<'a>,
    /// Where the part is, such as `.spec.template`.
    path: String,
}

impl<'a> Pair<'a> {
    fn of(request: &Request<'a>) -> Result<Self, Error> {
        Ok(Self {
            desired: go_json::read(request.object, "object")?,
            observed: go_json::read(request.require_observed()?, "observedObject")?,
            path: String::new(),
        })
    }

    /// A field's desired and observed values, each zero if it is absent.
    fn read<T: Default + Deserialize<'a>>(&self, name: &str) -> Result<(T, T), Error> {
        let read = |fields: &Fields<'a>, object: &str| {
            fields.read(name, "").map_err(|error| Error::Invalid(format!("{object}{}{error}", self.path)))
        };
        Ok((read(&self.desired, "object")?, read(&self.observed, "observedObject")?))
    }

    fn child(&self, name: &str) -> Result<Self, Error> {
        let (desired, observed) = self.read(name)?;
        Ok(Self { desired, observed, path: format!("{}.{name}", self.path) })
    }

    /// For a pair of specs: the patch that turns the desired one into `spec`.
    fn patch_to(&self, spec: &Fields<'_>) -> Outcome {
        let mut patch = Patch::default();
        if self.desired.is_empty() && !spec.is_empty() {
            patch.add("/spec", spec)?;
            return Ok(Answer::Patch(patch));
        }
        let pointer = |name: &str| format!("/spec/{}", name.replace('~', "~0").replace('/', "~1"));
        for (name, value) in spec.iter() {
            if self.desired.get(name).map(RawValue::get) != Some(value.get()) {
                patch.add(&pointer(name), value)?;
            }
        }
        for (name, _) in self.desired.iter().filter(|(name, _)| spec.get(name).is_none()) {
            patch.remove(&pointer(name))?;
        }
        Ok(Answer::Patch(patch))
    }
}

/// `value` as JSON, or `None` if Go would leave it out.
fn unless_empty(value: &impl Serialize) -> Result<Option<Box<RawValue>>, Error> {
    let json = to_raw_value(value).map_err(Error::invalid)?;
    Ok(Some(json).filter(|json| !matches!(json.get(), "[]" | "{}" | "null")))
}
