//! A change to one object, which cannot be made without its precondition.

use http::{HeaderValue, Request, header};
use kube::api::PatchParams;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::Error;
use crate::object::{Key, Object};

/// A change that the hub accepts only while it holds the version of the object that it was decided on.
#[derive(Clone, Debug)]
pub struct Patch {
    key: Key,
    uid: SmolStr,
    version: Option<SmolStr>,
    change: Change,
    of_status: bool,
}

#[derive(Clone, Debug)]
enum Change {
    Merge(Value),
    Json(Vec<Value>),
}

impl Patch {
    /// A merge patch (RFC 7386) of `object`. `body` must be a JSON object.
    pub fn merge<V>(object: &Object<V>, body: Value) -> Self {
        Self::new(object, Change::Merge(body))
    }

    /// A JSON Patch (RFC 6902) of `object`.
    pub fn json<V>(object: &Object<V>, steps: Vec<Value>) -> Self {
        Self::new(object, Change::Json(steps))
    }

    /// Sends it to the `status` subresource.
    #[must_use]
    pub fn status(self) -> Self {
        Self { of_status: true, ..self }
    }

    /// Requires only that it is still the same object. For a field whose new value rests on nothing else in it.
    #[must_use]
    pub fn any_version(self) -> Self {
        Self { version: None, ..self }
    }

    /// The object that it changes.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// What is sent, with the precondition.
    pub fn body(&self) -> Value {
        let required = [("uid", Some(&self.uid)), ("resourceVersion", self.version.as_ref())];
        let required = required.into_iter().filter_map(|(field, value)| Some((field, json!(value?))));
        match self.change.clone() {
            Change::Merge(mut body) => {
                required.for_each(|(field, value)| body["metadata"][field] = value);
                body
            }
            // A `replace` of a stale version gets 409, where a `test` would get the 422 of any bad patch.
            Change::Json(steps) => required
                .map(|(field, value)| json!({"op": "replace", "path": format!("/metadata/{field}"), "value": value}))
                .chain(steps)
                .collect(),
        }
    }

    pub(crate) fn version(&self) -> Option<&SmolStr> {
        self.version.as_ref()
    }

    pub(super) fn request(
        &self,
        requests: &kube::core::Request,
        params: &PatchParams,
    ) -> Result<Request<Vec<u8>>, Error> {
        let (name, body) = (&self.key.name, kube::api::Patch::Merge(self.body()));
        let mut request = if self.of_status {
            requests.patch_subresource("status", name, params, &body)?
        } else {
            requests.patch(name, params, &body)?
        };
        if let Change::Json(_) = self.change {
            let json_patch = HeaderValue::from_static("application/json-patch+json");
            request.headers_mut().insert(header::CONTENT_TYPE, json_patch);
        }
        Ok(request)
    }

    fn new<V>(object: &Object<V>, change: Change) -> Self {
        let (key, uid) = (object.key.clone(), object.uid.clone());
        Self { key, uid, version: Some(object.resource_version.clone()), change, of_status: false }
    }
}
