//! Requests to the API server. Each has a deadline, and writes pass only while this replica leads.

mod args;
mod connection;
mod discovery;
mod history;
mod kubeconfig;
mod list;
mod patch;
mod transport;

use std::{sync::Arc, time::Duration};

pub(crate) use args::ClientArgs;
pub use args::KubeconfigArgs;
use bytes::Bytes;
pub(crate) use history::{History, Reader};
use http::{Request, Response};
use kube::{
    api::{DeleteParams, GetParams, ListParams, PatchParams, PostParams, Preconditions},
    client::Body,
    core::{DynamicObject, Resource},
};
use list::PageReader;
pub use patch::Patch;
use serde::de::DeserializeOwned;
use serde_json::Value;
use transport::Transport;

pub use crate::error::Error;
use crate::{
    backoff::TokenBucket,
    label,
    leadership::Leadership,
    object::{AnyView, Exists, Key, Kind, Object, View},
};

/// Pages are read as they arrive, so their size costs us no memory.
const PAGE_SIZE: u32 = 500;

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

/// A connection to the hub. Its reads are current, never a lagging copy from the API server's cache.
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
    pub async fn get<V: View>(&self, key: &Key) -> Result<Option<Object<V>>, Error> {
        with_fallback(V::KIND, V::FALLBACK, |kind| self.get_as(kind, key)).await
    }

    /// [`Self::get`] for a view that does not name its kind.
    pub async fn get_as<V: AnyView>(&self, kind: Kind, key: &Key) -> Result<Option<Object<V>>, Error> {
        let get = if V::METADATA_ONLY { kube::core::Request::get_metadata } else { kube::core::Request::get };
        self.read(kind, get(&requests(kind, &key.namespace)?, &key.name, &GetParams::default())?).await
    }

    /// Every object that passes `filter`.
    pub async fn list<V: View>(&self, filter: &Filter) -> Result<List<V>, Error> {
        with_fallback(V::KIND, V::FALLBACK, |kind| self.list_as(kind, filter)).await
    }

    /// [`Self::list`] for a view that does not name its kind.
    pub async fn list_as<V: AnyView>(&self, kind: Kind, filter: &Filter) -> Result<List<V>, Error> {
        let mut objects = Vec::new();
        let revision = self.list_each(kind, filter, |object| objects.push(object)).await?;
        Ok(List { objects, revision })
    }

    /// Hands `each` the objects that pass `filter` as they arrive, and returns the [`List::revision`].
    pub async fn list_each<V: AnyView>(
        &self,
        kind: Kind,
        filter: &Filter,
        mut each: impl FnMut(Object<V>),
    ) -> Result<u64, Error> {
        let list =
            if V::METADATA_ONLY { kube::core::Request::list_metadata } else { kube::core::Request::list };
        let requests = requests(kind, &filter.namespace)?;
        let mut params = ListParams::default().labels(&filter.labels).fields(&filter.fields).limit(PAGE_SIZE);
        loop {
            let mut page = PageReader::default();
            let read = |bytes: &[u8]| page.feed(bytes, &mut each).map_err(Error::Unreadable);
            if let Err(error) = self.transport.stream(list(&requests, &params)?.map(Body::from), read).await {
                return Err(self.explain(kind, error).await);
            }
            let metadata = page.finish(&mut each).map_err(Error::Unreadable)?;
            params.continue_token = metadata.continue_.filter(|next| !next.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.and_then(|version| version.parse().ok()).unwrap_or(0));
            }
        }
    }

    /// The hub's revision as of now, for the cost of reading one object. It needs the right to list `filter`.
    pub async fn revision(&self, kind: Kind, filter: &Filter) -> Result<u64, Error> {
        let or = |text: &str, default: &str| if text.is_empty() { default } else { text }.to_owned();
        let one = Filter {
            namespace: if kind.namespaced { or(&filter.namespace, "default") } else { String::new() },
            labels: String::new(),
            fields: or(&filter.fields, "metadata.name=none"),
        };
        self.list_each::<Exists>(kind, &one, drop).await
    }

    /// Creates `object` in `namespace`, which is empty for a cluster-scoped kind.
    pub async fn create(&self, kind: Kind, namespace: &str, object: &Value) -> Result<Reply, Error> {
        self.call(requests(kind, namespace)?.create(&self.post_params(), object.to_string().into())?).await
    }

    /// Sends `patch` to its object, which is a `kind`.
    pub async fn patch(&self, kind: Kind, patch: &Patch) -> Result<Reply, Error> {
        let params =
            PatchParams { field_manager: Some(self.program.field_manager()), ..PatchParams::default() };
        self.call(patch.request(&requests(kind, &patch.key().namespace)?, &params)?).await
    }

    /// Deletes this very version of `object`.
    pub async fn delete<V>(&self, kind: Kind, object: &Object<V>) -> Result<Reply, Error> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(object.uid.to_string()),
            resource_version: Some(object.resource_version.to_string()),
        });
        self.call(requests(kind, &object.key.namespace)?.delete(&object.key.name, &params)?).await
    }

    /// Replaces an object that was read whole, with its `resourceVersion`.
    pub(crate) async fn replace(&self, kind: Kind, key: &Key, object: &Value) -> Result<Reply, Error> {
        let (requests, body) = (requests(kind, &key.namespace)?, object.to_string().into());
        self.call(requests.replace(&key.name, &self.post_params(), body)?).await
    }

    pub(crate) async fn get_whole(&self, kind: Kind, key: &Key) -> Result<Option<Value>, Error> {
        self.read(kind, requests(kind, &key.namespace)?.get(&key.name, &GetParams::default())?).await
    }

    /// kube's client on the same connections, with the same deadline, rate limit and fence.
    pub fn kube(&self) -> kube::Client {
        self.kube_with(|_| std::future::ready(Ok(None)))
    }

    /// Like [`Self::kube`], but `intercept` may refuse a request, or answer it in place of the hub.
    pub(crate) fn kube_with<F: Future<Output = Result<Option<Response<Body>>, Error>> + Send + 'static>(
        &self,
        mut intercept: impl FnMut(&Request<Body>) -> F + Send + 'static,
    ) -> kube::Client {
        let transport = Arc::clone(&self.transport);
        let send = move |request: Request<Body>| {
            let (intercepted, transport) = (intercept(&request), Arc::clone(&transport));
            async move {
                match intercepted.await? {
                    Some(answer) => Ok(answer),
                    None => transport.send(request).await,
                }
            }
        };
        kube::Client::new(tower::service_fn(send), self.namespace())
    }

    /// The same connections, writing only while `leadership` allows, and under the rate limit of `args`.
    pub(crate) fn fenced(&self, leadership: Leadership, args: Option<&ClientArgs>) -> Self {
        let rate = args.filter(|args| args.kube_api_qps > 0.0).map(|args| {
            TokenBucket::new(Duration::from_secs_f64(args.kube_api_qps.recip()), args.kube_api_burst)
        });
        Self { transport: Arc::new(self.transport.fenced(leadership, rate)), program: self.program }
    }

    /// The namespace of the pod, or of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.transport.connection.namespace
    }

    pub(crate) fn history(&self) -> &History {
        &self.transport.history
    }

    async fn read<T: DeserializeOwned>(
        &self,
        kind: Kind,
        request: Request<Vec<u8>>,
    ) -> Result<Option<T>, Error> {
        match self.call(request).await {
            Ok(reply) => reply.parse().map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(self.explain(kind, error).await),
        }
    }

    async fn call(&self, request: Request<Vec<u8>>) -> Result<Reply, Error> {
        let response = self.transport.send(request.map(Body::from)).await?;
        Ok(Reply(response.into_body().collect_bytes().await?))
    }

    fn post_params(&self) -> PostParams {
        PostParams { field_manager: Some(self.program.field_manager()), ..PostParams::default() }
    }
}

/// Makes `request` for `kind`, and for `fallback` if that version is not served or fails in conversion.
pub(crate) async fn with_fallback<T, F: Future<Output = Result<T, Error>>>(
    kind: Kind,
    fallback: Option<Kind>,
    request: impl Fn(Kind) -> F,
) -> Result<T, Error> {
    match (request(kind).await, fallback.filter(|fallback| *fallback != kind)) {
        (Err(error), Some(fallback)) if error.is_of_version() => request(fallback).await,
        (answer, _) => answer,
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

/// kube checks a name, but would put a namespace such as `..` in the path.
fn check_namespace(namespace: &str) -> Result<Option<&str>, Error> {
    match namespace {
        "" => Ok(None),
        _ if label::is_domain(namespace) => Ok(Some(namespace)),
        _ => Err(Error::Invalid(format!("{namespace:?} is not the name of a namespace"))),
    }
}

fn requests(kind: Kind, namespace: &str) -> Result<kube::core::Request, Error> {
    let resource = kube::core::ApiResource {
        group: kind.group.into(),
        version: kind.version.into(),
        api_version: kind.api_version(),
        kind: kind.name.into(),
        plural: kind.plural.into(),
    };
    Ok(kube::core::Request::new(DynamicObject::url_path(&resource, check_namespace(namespace)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_path() {
        let path = |namespace, name| -> Result<String, Error> {
            Ok(requests(Kind::LEASE, namespace)?.get(name, &GetParams::default())?.uri().to_string())
        };
        assert_eq!(
            path("a", "c.d?watch=1").unwrap(),
            "/apis/coordination.k8s.io/v1/namespaces/a/leases/c.d%3Fwatch=1"
        );
        for (namespace, name) in [("..", "a"), ("a/b", "c"), ("a", ".."), ("a", "b/c"), ("a", "")] {
            assert!(matches!(path(namespace, name), Err(Error::Invalid(_))), "{namespace}/{name}");
        }
    }
}
