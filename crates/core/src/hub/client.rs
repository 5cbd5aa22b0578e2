//! Requests to the API server. Each has a deadline, and writes pass only while this replica leads.

mod config;
mod error;
mod transport;

use std::sync::Arc;

use bytes::Bytes;
pub use config::{ClientArgs, KubeconfigArgs};
pub use error::Error;
use http::{Method, Request, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use transport::Transport;

use crate::{
    leader::Leadership,
    object::{Key, Kind, Object, View, or_default},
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

/// A connection to the hub. Reads are never served from the API server's stale cache.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    program: Program,
}

impl Client {
    /// The object, or `None` if there is none.
    pub async fn get<V: View>(&self, kind: Kind, key: &Key) -> Result<Option<Object<V>>, Error> {
        self.read(object_path(kind, key), if V::METADATA_ONLY { METADATA } else { JSON }).await
    }

    /// Every object that passes `filter`, read page by page.
    pub async fn list<V: View>(&self, kind: Kind, filter: &Filter) -> Result<List<V>, Error> {
        #[derive(Deserialize)]
        #[serde(bound = "")]
        struct Page<V: View> {
            metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
            #[serde(default, deserialize_with = "or_default")]
            items: Vec<Object<V>>,
        }

        let first_page = format!(
            "{}?limit={}&labelSelector={}&fieldSelector={}",
            collection_path(kind, &filter.namespace),
            V::PAGE_SIZE,
            encode(&filter.labels),
            encode(&filter.fields),
        );
        let accept = if V::METADATA_ONLY { METADATA_LIST } else { JSON };
        let (mut objects, mut next) = (Vec::new(), String::new());
        loop {
            let path = format!("{first_page}&continue={}", encode(&next));
            let page: Page<V> = self.read(path, accept).await?.ok_or(Error::NotServed(kind))?;
            objects.extend(page.items);
            next = page.metadata.continue_.unwrap_or_default();
            if next.is_empty() {
                let revision = page.metadata.resource_version.and_then(|version| version.parse().ok());
                return Ok(List { objects, revision: revision.unwrap_or(0) });
            }
        }
    }

    /// The first of `preferred` and `fallbacks` that discovery lists.
    pub async fn discover(&self, preferred: Kind, fallbacks: &[Kind]) -> Result<Kind, Error> {
        use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;

        for kind in [&preferred].into_iter().chain(fallbacks) {
            let served: Option<APIResourceList> = self.read(group_path(*kind), JSON).await?;
            if served.is_some_and(|list| list.resources.iter().any(|resource| resource.name == kind.plural)) {
                return Ok(*kind);
            }
        }
        Err(Error::NotServed(preferred))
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

    /// The same connections under `--kube-api-qps`, writing only while `leadership` allows.
    pub(crate) fn governed(&self, args: &ClientArgs, leadership: Leadership) -> Self {
        Self { transport: Arc::new(self.transport.governed(args, leadership)), program: self.program }
    }

    /// The namespace of the pod, or of the kubeconfig's context.
    pub(crate) fn namespace(&self) -> &str {
        self.transport.namespace()
    }

    /// A client for kube's watcher, with our deadline, rate limit and metrics.
    pub(crate) fn for_watcher(&self) -> kube::Client {
        let transport = Arc::clone(&self.transport);
        let send = move |request: Request<kube::client::Body>| {
            let transport = Arc::clone(&transport);
            async move { transport.stream(request.map(|_| Bytes::new())).await }
        };
        kube::Client::new(tower::service_fn(send), self.namespace())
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
