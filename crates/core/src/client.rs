//! Requests to the API server. Each has a deadline, and writes pass only while this replica leads.

mod args;
mod connection;
mod credentials;
mod kubeconfig;
mod list;
mod proxy;
mod stack;
mod transport;

use std::{sync::Arc, time::Duration};

pub use args::{ClientArgs, KubeconfigArgs};
use bytes::Bytes;
use http::{Method, Request, Response, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::client::Body;
use list::PageReader;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use transport::Transport;

pub use crate::error::Error;
use crate::leadership::Leadership;
use crate::{
    backoff::TokenBucket,
    object::{Key, Kind, Object, View},
};

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A service, as the API server and the log know it.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The binary's name.
    pub name: &'static str,
    /// The crate's version.
    pub version: &'static str,
}

impl Program {
    /// The manager that `managedFields` names for our writes, and the stem of our Lease's name.
    pub fn field_manager(&self) -> String {
        format!("hubside-{}", self.name)
    }
}

/// Narrows a list or a watch. An empty field narrows nothing.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only this namespace.
    pub namespace: String,
    /// A label selector, as `kubectl -l` takes it.
    pub labels: String,
    /// A field selector.
    pub fields: String,
}

/// The objects of a kind at one moment.
#[derive(Debug)]
pub struct List<V> {
    /// In the order of their keys in storage.
    pub objects: Vec<Object<V>>,
    /// No object's [`Object::revision`] is later, and every later write's is.
    pub revision: u64,
}

/// A change to one object. It should carry the `uid` and `resourceVersion` that it was decided on.
#[derive(Debug)]
pub enum Patch {
    /// RFC 7386.
    Merge(Value),
    /// RFC 6902.
    Json(Value),
}

/// How recent a list must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// As of now.
    Current,
    /// From the API server's cache, which costs the hub far less and may be a moment behind.
    Cached,
}

/// A connection to the hub. Its reads are current: none comes from the API server's cache.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    program: Program,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("program", &self.program).finish_non_exhaustive()
    }
}

impl Client {
    /// The object, or `None` if there is none.
    pub async fn get<V: View>(&self, kind: Kind, key: &Key) -> Result<Option<Object<V>>, Error> {
        self.read(object_path(kind, key), if V::METADATA_ONLY { METADATA } else { JSON }).await
    }

    /// Every object that passes `filter`, read page by page.
    pub async fn list<V: View>(&self, kind: Kind, filter: &Filter) -> Result<List<V>, Error> {
        let mut objects = Vec::new();
        let revision = self.list_each(kind, filter, |object| objects.push(object)).await?;
        Ok(List { objects, revision })
    }

    /// Hands `each` the objects that pass `filter` as they arrive, and returns the [`List::revision`].
    pub async fn list_each<V: View>(
        &self,
        kind: Kind,
        filter: &Filter,
        each: impl FnMut(Object<V>),
    ) -> Result<u64, Error> {
        self.stream_list(kind, filter, Freshness::Current, each).await
    }

    pub(crate) async fn stream_list<V: View>(
        &self,
        kind: Kind,
        filter: &Filter,
        freshness: Freshness,
        mut each: impl FnMut(Object<V>),
    ) -> Result<u64, Error> {
        let path = format!(
            "{}?limit={}&labelSelector={}&fieldSelector={}",
            collection_path(kind, &filter.namespace),
            V::PAGE_SIZE,
            encode(&filter.labels),
            encode(&filter.fields),
        );
        let accept = if V::METADATA_ONLY { METADATA_LIST } else { JSON };
        let mut start = if freshness == Freshness::Cached { "&resourceVersion=0" } else { "" }.to_owned();
        loop {
            let request =
                Request::get(format!("{path}{start}")).header(header::ACCEPT, accept).body(Bytes::new())?;
            let mut page = PageReader::default();
            let read = |bytes: &[u8]| page.feed(bytes, &mut each).map_err(Error::Unreadable);
            let outcome = self.transport.stream(request, read).await;
            outcome.map_err(|error| if error.is_not_found() { Error::NotServed(kind) } else { error })?;
            let metadata = page.finish(&mut each).map_err(Error::Unreadable)?;
            let Some(next) = metadata.continue_.filter(|next| !next.is_empty()) else {
                return Ok(metadata.resource_version.and_then(|version| version.parse().ok()).unwrap_or(0));
            };
            start = format!("&continue={}", encode(&next));
        }
    }

    /// The first of `preferred` and `fallbacks` that discovery lists.
    pub async fn discover(&self, preferred: Kind, fallbacks: &[Kind]) -> Result<Kind, Error> {
        for kind in [&preferred].into_iter().chain(fallbacks) {
            let served: Option<APIResourceList> = self.read(group_path(*kind), JSON).await?;
            if served.is_some_and(|list| list.resources.iter().any(|resource| resource.name == kind.plural)) {
                return Ok(*kind);
            }
        }
        Err(Error::NotServed(preferred))
    }

    /// The kind that discovery lists under these names. Its strings are leaked, so ask once for each kind.
    pub async fn find_kind(&self, api_version: &str, name: &str) -> Result<Option<Kind>, Error> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let [group, version] = [group, version].map(|part| &*encode(part).to_string().leak());
        let unnamed = Kind { group, version, name: "", plural: "", namespaced: false };
        let served: Option<APIResourceList> = self.read(group_path(unnamed), JSON).await?;
        let mut resources = served.into_iter().flat_map(|list| list.resources);
        Ok(resources.find(|resource| resource.kind == name && !resource.name.contains('/')).map(|resource| {
            Kind {
                name: resource.kind.leak(),
                plural: resource.name.leak(),
                namespaced: resource.namespaced,
                ..unnamed
            }
        }))
    }

    /// Creates `object` in `namespace`, which is empty for a cluster-scoped kind.
    pub async fn create(&self, kind: Kind, namespace: &str, object: &Value) -> Result<Reply, Error> {
        self.write(Method::POST, &collection_path(kind, namespace), JSON, object).await
    }

    /// Patches the object, apart from its status.
    pub async fn patch(&self, kind: Kind, key: &Key, patch: &Patch) -> Result<Reply, Error> {
        self.patch_at(&object_path(kind, key), patch).await
    }

    /// Patches the object's `status` subresource.
    pub async fn patch_status(&self, kind: Kind, key: &Key, patch: &Patch) -> Result<Reply, Error> {
        self.patch_at(&format!("{}/status", object_path(kind, key)), patch).await
    }

    /// Deletes the object with this `uid`, and never a later one of the same name.
    pub async fn delete(&self, kind: Kind, key: &Key, uid: &str) -> Result<Reply, Error> {
        let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        self.write(Method::DELETE, &object_path(kind, key), JSON, &options).await
    }

    /// Replaces an object that was read whole, with its `resourceVersion`.
    pub(crate) async fn replace(&self, kind: Kind, key: &Key, object: &Value) -> Result<Reply, Error> {
        self.write(Method::PUT, &object_path(kind, key), JSON, object).await
    }

    pub(crate) async fn get_whole(&self, kind: Kind, key: &Key) -> Result<Option<Value>, Error> {
        self.read(object_path(kind, key), JSON).await
    }

    /// The same connections, writing only while `leadership` allows, and under the rate limit of `args`.
    pub(crate) fn fenced(&self, leadership: Leadership, args: Option<&ClientArgs>) -> Self {
        let rate = args.filter(|args| args.kube_api_qps > 0.0).map(|args| {
            TokenBucket::new(Duration::from_secs_f64(args.kube_api_qps.recip()), args.kube_api_burst)
        });
        Self { transport: Arc::new(self.transport.fenced(leadership, rate)), program: self.program }
    }

    /// The namespace of the pod, or of the kubeconfig's context.
    pub(crate) fn namespace(&self) -> &str {
        self.transport.namespace()
    }

    /// Starts the watch that kube's watcher asks for, with our deadline, rate limit and metrics.
    pub(crate) async fn open_watch(&self, request: Request<Body>) -> Result<Response<Body>, Error> {
        self.transport.open(request.map(|_| Bytes::new())).await
    }

    async fn read<T: DeserializeOwned>(&self, path: String, accept: &str) -> Result<Option<T>, Error> {
        let request = Request::get(path).header(header::ACCEPT, accept).body(Bytes::new())?;
        match self.transport.call(request).await {
            Ok(body) => Reply(body).parse().map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn patch_at(&self, target: &str, patch: &Patch) -> Result<Reply, Error> {
        let (content_type, body) = match patch {
            Patch::Merge(body) => ("application/merge-patch+json", body),
            Patch::Json(body) => ("application/json-patch+json", body),
        };
        self.write(Method::PATCH, target, content_type, body).await
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Reply, Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{path}?fieldManager={}", self.program.field_manager()))
            .header(header::CONTENT_TYPE, content_type)
            .header(header::ACCEPT, JSON)
            .body(Bytes::from(body.to_string()))?;
        self.transport.call(request).await.map(Reply)
    }
}

/// The answer to a write, parsed only if the caller asks.
#[derive(Debug)]
pub struct Reply(Bytes);

impl Reply {
    /// Reads the answer as `T`, which may be an [`Object`].
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.0).map_err(Error::Unreadable)
    }
}

fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

fn group_path(kind: Kind) -> String {
    format!("/{}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.api_version())
}

fn collection_path(kind: Kind, namespace: &str) -> String {
    if namespace.is_empty() {
        format!("{}/{}", group_path(kind), kind.plural)
    } else {
        format!("{}/namespaces/{}/{}", group_path(kind), encode(namespace), kind.plural)
    }
}

fn object_path(kind: Kind, key: &Key) -> String {
    format!("{}/{}", collection_path(kind, &key.namespace), encode(&key.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_path() {
        assert_eq!(
            object_path(Kind::LEASE, &Key::new("a/b", "c.d?watch=1")),
            "/apis/coordination.k8s.io/v1/namespaces/a%2Fb/leases/c.d%3Fwatch%3D1"
        );
    }
}
