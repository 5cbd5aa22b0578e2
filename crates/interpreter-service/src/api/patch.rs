//! An RFC 6902 patch, written out step by step.

use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::error::Error;

/// A JSON patch. Karmada's client refuses a step under a missing parent, so add the parent first.
#[derive(Debug, Default)]
pub(crate) struct Patch {
    /// A JSON list, or nothing before the first step.
    json: Vec<u8>,
}

impl Patch {
    /// Sets a member of an object, there or not. In a list it inserts.
    /// `pointer` is an RFC 6901 pointer, with `~` and `/` in keys already escaped.
    pub(crate) fn add(&mut self, pointer: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.push(&Step { op: "add", path: pointer, value: Some(value) })
    }

    /// Sets a member or an element, which must be there.
    pub(crate) fn replace(&mut self, pointer: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.push(&Step { op: "replace", path: pointer, value: Some(value) })
    }

    /// Removes a member or an element, which must be there.
    pub(crate) fn remove(&mut self, pointer: &str) -> Result<(), Error> {
        self.push(&Step::<()> { op: "remove", path: pointer, value: None })
    }

    /// The patch as JSON, or `None` if it changes nothing.
    pub(crate) fn json(&self) -> Option<&[u8]> {
        (!self.json.is_empty()).then_some(&self.json)
    }

    /// What Karmada makes of `object` with this patch.
    pub(crate) fn apply(&self, object: &RawValue) -> anyhow::Result<Value> {
        let mut object = serde_json::from_str(object.get())?;
        let steps: json_patch::Patch = serde_json::from_slice(self.json().unwrap_or(b"[]"))?;
        json_patch::patch(&mut object, &steps)?;
        Ok(object)
    }

    fn push(&mut self, step: &impl Serialize) -> Result<(), Error> {
        let separator = if self.json.pop().is_some() { b',' } else { b'[' };
        self.json.push(separator);
        serde_json::to_writer(&mut self.json, step).map_err(Error::invalid)?;
        self.json.push(b']');
        Ok(())
    }
}

#[derive(Serialize)]
struct Step<'a, T: ?Sized> {
    op: &'static str,
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a T>,
}
