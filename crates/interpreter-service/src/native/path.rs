//! Reading and writing single fields by path, with the rules of Kubernetes' unstructured objects:
//! a null parent means absent, but a null leaf is of the wrong type.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{
    Outcome,
    object::{Fields, TEMPLATE_GENERATION},
};
use crate::api::{answer::Answer, error::Error, go_json, patch::Patch, request::Request};

pub(crate) const RETAIN_REPLICAS: &str = "resourcetemplate.karmada.io/retain-replicas";

/// One of a request's objects, to read from.
pub(super) struct Source<'a> {
    name: &'static str,
    root: Fields<'a>,
}

impl<'a> Source<'a> {
    pub(super) fn desired(request: &Request<'a>) -> Result<Self, Error> {
        Self::new("object", request.object)
    }

    pub(super) fn observed(request: &Request<'a>) -> Result<Self, Error> {
        Self::new("observedObject", request.require_observed()?)
    }

    fn new(name: &'static str, object: &'a RawValue) -> Result<Self, Error> {
        Ok(Self { name, root: go_json::read(object, name)? })
    }

    /// The value at a dotted path, whatever its type.
    pub(super) fn any(&self, path: &str) -> Result<Option<&'a RawValue>, Error> {
        let Some((parent, name)) = path.rsplit_once('.') else { return Ok(self.root.get(path)) };
        let Some(value) = self.any(parent)? else { return Ok(None) };
        Ok(self.convert::<Fields<'_>>(parent, value)?.get(name))
    }

    pub(super) fn get<T: Deserialize<'a>>(&self, path: &str) -> Result<Option<T>, Error> {
        match self.any(path)? {
            Some(value) if value.get() == "null" => Err(self.error(path, "must not be null")),
            value => value.map(|value| self.convert(path, value)).transpose(),
        }
    }

    pub(super) fn string_map(&self, path: &str) -> Result<Option<Fields<'a>>, Error> {
        let map: Option<Fields<'a>> = self.get(path)?;
        if let Some((key, _)) =
            map.iter().flat_map(Fields::iter).find(|(_, value)| !value.get().starts_with('"'))
        {
            return Err(self.error(path, &format!("the value of {key:?} must be a string")));
        }
        Ok(map)
    }

    /// The generation of the hub's template that a member's object was made from, if it says.
    pub(super) fn template_generation(&self) -> Result<Option<i64>, Error> {
        let annotations: Fields<'_> = self.get("metadata.annotations")?.unwrap_or_default();
        Ok(annotations.read::<SmolStr>(TEMPLATE_GENERATION, "object.metadata.annotations")?.parse().ok())
    }

    fn has_label(&self, name: &str) -> Result<bool, Error> {
        let labels = self.string_map("metadata.labels")?.unwrap_or_default();
        Ok(labels.read::<SmolStr>(name, "object.metadata.labels")? == "true")
    }

    pub(super) fn error(&self, path: &str, cause: &str) -> Error {
        Error::Invalid(format!("{}.{path}: {cause}", self.name))
    }

    fn convert<T: Deserialize<'a>>(&self, path: &str, value: &'a RawValue) -> Result<T, Error> {
        go_json::read(value, path).map_err(|error| Error::Invalid(format!("{}.{error}", self.name)))
    }
}

/// The desired object, and the patch on it so far.
pub(super) struct Edit<'a> {
    pub(super) desired: Source<'a>,
    patch: Patch,
    created: Vec<&'a str>,
}

impl<'a> Edit<'a> {
    pub(super) fn of(request: &Request<'a>) -> Result<Self, Error> {
        Ok(Self { desired: Source::desired(request)?, patch: Patch::default(), created: Vec::new() })
    }

    /// Creates missing parents. Writes nothing if the value is there already.
    pub(super) fn set(&mut self, path: &'a str, value: &impl Serialize) -> Result<(), Error> {
        let value = serde_json::value::to_raw_value(value).map_err(Error::invalid)?;
        match self.desired.any(path)? {
            Some(current) if current.get() == value.get() => return Ok(()),
            Some(_) => {}
            None => self.create_parents(path)?,
        }
        self.patch.add(&pointer(path), &value)
    }

    pub(super) fn remove(&mut self, path: &str) -> Result<(), Error> {
        if self.desired.any(path)?.is_some() { self.patch.remove(&pointer(path)) } else { Ok(()) }
    }

    pub(super) fn finish(self) -> Answer {
        Answer::Patch(self.patch)
    }

    fn create_parents(&mut self, path: &'a str) -> Result<(), Error> {
        let Some((parent, _)) = path.rsplit_once('.') else { return Ok(()) };
        if self.desired.get::<Fields<'_>>(parent)?.is_some() || self.created.contains(&parent) {
            return Ok(());
        }
        self.create_parents(parent)?;
        self.created.push(parent);
        self.patch.add(&pointer(parent), &Fields::default())
    }
}

/// Our paths hold neither `/` nor `~`.
fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

/// Whether the request's object has this label, set to `true`.
pub(super) fn has_label(request: &Request<'_>, name: &str) -> Result<bool, Error> {
    Source::desired(request)?.has_label(name)
}

/// Sets the replica count at `path`, but only where the object states one.
pub(super) fn revise(request: &Request<'_>, path: &str) -> Outcome {
    let mut edit = Edit::of(request)?;
    if edit.desired.get::<i64>(path)?.is_some() {
        edit.set(path, &request.replicas)?;
    }
    Ok(edit.finish())
}

/// Adds a step to `steps` that keeps the member's replica count at `path`, if the object's label asks for it.
pub(super) fn retain_replicas(request: &Request<'_>, path: &'static str, steps: Patch) -> Outcome {
    let mut edit = Edit { patch: steps, ..Edit::of(request)? };
    if edit.desired.has_label(RETAIN_REPLICAS)? {
        let observed = Source::observed(request)?;
        let missing = || observed.error(path, &format!("is missing, but {RETAIN_REPLICAS} asks for it"));
        edit.set(path, &observed.get::<i64>(path)?.ok_or_else(missing)?)?;
    }
    Ok(edit.finish())
}
