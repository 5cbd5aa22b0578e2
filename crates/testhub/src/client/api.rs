//! JSON calls to an API server.

use std::fmt;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::http::{Http, Lines};
use crate::kind::{Kind, split_key};
use crate::objects::{With, key};

/// A client with one identity. A key is `name` or `namespace/name`.
#[derive(Clone)]
pub struct Api(pub(crate) Http);

/// The API server's refusal.
#[derive(Debug)]
pub struct ApiError {
    /// The HTTP status.
    pub status: u16,
    message: String,
}

impl ApiError {
    /// The HTTP status behind `error`, if it is a refusal.
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>().map(|refusal| refusal.status)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.status, self.message)
    }
}

impl std::error::Error for ApiError {}

impl From<Http> for Api {
    fn from(http: Http) -> Self {
        Self(http)
    }
}

impl Api {
    /// The HTTP client underneath.
    pub fn http(&self) -> &Http {
        &self.0
    }

    /// The same server, as the owner of `token`.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        Self(self.0.with_token(token))
    }

    /// Any call. A PATCH is a merge patch, `Value::Null` is no body, and a refusal is an [`ApiError`].
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        self.send(method, path, content_type, body)
    }

    fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let reply = self.0.send(method, path, content_type, &body)?;
        if reply.status < 300 {
            return reply.json();
        }
        let message = reply.json().ok().and_then(|status| status["message"].as_str().map(str::to_owned));
        let refusal = ApiError { status: reply.status, message: message.unwrap_or(reply.body) };
        Err(refusal).with_context(|| format!("{method} {path}"))
    }

    /// The object, if it exists.
    pub fn get(&self, kind: Kind, key: &str) -> Result<Option<Value>> {
        unless(404, self.request("GET", &kind.path(key), &Value::Null))
    }

    /// The object, which must exist.
    pub fn object(&self, kind: Kind, key: &str) -> Result<Value> {
        self.request("GET", &kind.path(key), &Value::Null)
    }

    /// Every object of a kind, in all namespaces.
    pub fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        self.list_where(kind, "")
    }

    /// [`Self::list`] with a query, such as `fieldSelector=metadata.name=x`.
    pub fn list_where(&self, kind: Kind, query: &str) -> Result<Vec<Value>> {
        let mut list = self.request("GET", &format!("{}?{query}", kind.collection("")), &Value::Null)?;
        Ok(if let Value::Array(items) = list["items"].take() { items } else { Vec::new() })
    }

    /// The events from now on, one JSON object to a line.
    pub fn watch(&self, kind: Kind) -> Result<Lines> {
        let collection = kind.collection("");
        let list = self.request("GET", &format!("{collection}?limit=1"), &Value::Null)?;
        let version = list["metadata"]["resourceVersion"].as_str().context("a list has no version")?;
        self.0.lines(&format!("{collection}?watch=true&timeoutSeconds=86400&resourceVersion={version}"))
    }

    /// Creates the object, and its namespace if that is missing. Its `status` takes a second write.
    pub fn create(&self, object: &Value) -> Result<Value> {
        let (kind, key) = (Kind::of(object)?, key(object));
        let (namespace, _) = split_key(&key);
        let post = || self.request("POST", &kind.collection(namespace), object);
        let created = if let Some(created) = unless(404, post())? {
            created
        } else {
            self.ensure_namespace(namespace)?;
            post()?
        };
        self.with_status_of(object, created)
    }

    /// Creates or updates the object by server-side apply, and then merges in its `status`.
    pub fn apply(&self, object: &Value) -> Result<Value> {
        let (kind, key) = (Kind::of(object)?, key(object));
        self.ensure_namespace(split_key(&key).0)?;
        let path = format!("{}?fieldManager=testhub&force=true", kind.path(&key));
        self.with_status_of(object, self.send("PATCH", &path, "application/apply-patch+yaml", object)?)
    }

    fn with_status_of(&self, wanted: &Value, written: Value) -> Result<Value> {
        match wanted.get("status") {
            Some(status) => self.patch_status(Kind::of(wanted)?, &key(&written), status),
            None => Ok(written),
        }
    }

    /// Creates a namespace, unless it exists or `name` is empty.
    pub fn ensure_namespace(&self, name: &str) -> Result<()> {
        if !name.is_empty() {
            unless(409, self.request("POST", &Kind::NAMESPACE.collection(""), &Kind::NAMESPACE.named(name)))?;
        }
        Ok(())
    }

    /// Sends a merge patch.
    pub fn patch(&self, kind: Kind, key: &str, patch: &Value) -> Result<Value> {
        self.request("PATCH", &kind.path(key), patch)
    }

    /// Merges `status` into the object's status.
    pub fn patch_status(&self, kind: Kind, key: &str, status: &Value) -> Result<Value> {
        self.request("PATCH", &format!("{}/status", kind.path(key)), &json!({ "status": status }))
    }

    /// Asks for the object's deletion. Finalizers may keep it.
    pub fn delete(&self, kind: Kind, key: &str) -> Result<()> {
        self.request("DELETE", &kind.path(key), &Value::Null).map(drop)
    }

    /// [`Self::delete`], with `Foreground`, `Background` or `Orphan` for its dependents.
    pub fn delete_with(&self, kind: Kind, key: &str, propagation: &str) -> Result<()> {
        let options = json!({ "apiVersion": "v1", "kind": "DeleteOptions" });
        let options = options.with(json!({ "propagationPolicy": propagation }));
        self.request("DELETE", &kind.path(key), &options).map(drop)
    }
}

/// Turns one kind of refusal into `None`.
fn unless(status: u16, result: Result<Value>) -> Result<Option<Value>> {
    match result {
        Err(error) if ApiError::status_of(&error) == Some(status) => Ok(None),
        other => other.map(Some),
    }
}
