//! Lets kube's watcher carry our slim objects.

use std::{borrow::Cow, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use http::{Request, Response};
use kube::{
    Api, Resource,
    client::Body,
    core::{DynamicResourceScope, ObjectMeta},
    runtime::watcher,
};
use serde::{Deserialize, Deserializer};

use crate::{
    client::{Client, Filter},
    object::{Kind, Object, View},
};

/// A silently dead watch is noticed 5 s after this.
const WATCH_SECONDS: u32 = 60;

pub(super) type Events<V> = BoxStream<'static, watcher::Result<watcher::Event<Watched<V>>>>;

/// Watches the objects of `kind` that pass `filter`, from `revision` on.
///
/// The watcher can start only from a list of its own, and holds each page whole. So its list is answered
/// here, with no items and the revision of the list that we have read piece by piece.
pub(super) fn events<V: View>(client: &Client, kind: Kind, filter: &Filter, revision: u64) -> Events<V> {
    let client = client.clone();
    let send = move |request: Request<Body>| {
        let client = client.clone();
        async move {
            if request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true")) {
                return client.open_watch(request).await;
            }
            let list = format!(r#"{{"metadata": {{"resourceVersion": "{revision}"}}, "items": []}}"#);
            Ok(Response::new(list.into_bytes().into()))
        }
    };
    let client = kube::Client::new(tower::service_fn(send), "");
    let api = match filter.namespace.as_str() {
        "" => Api::all_with(client, &kind),
        namespace => Api::namespaced_with(client, namespace, &kind),
    };
    let selector = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let config = watcher::Config {
        label_selector: selector(&filter.labels),
        field_selector: selector(&filter.fields),
        timeout: Some(WATCH_SECONDS),
        ..watcher::Config::default()
    };
    watcher(api, config).boxed()
}

#[derive(Debug)]
pub(super) struct Watched<V> {
    pub(super) object: Arc<Object<V>>,
    /// Holds only the version, from which the watcher resumes.
    meta: ObjectMeta,
}

impl<V> Clone for Watched<V> {
    fn clone(&self) -> Self {
        Self { object: Arc::clone(&self.object), meta: self.meta.clone() }
    }
}

impl<'de, V: View> Deserialize<'de> for Watched<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Object::<V>::deserialize(deserializer)?;
        let resource_version = Some(object.resource_version.to_string());
        Ok(Self { object: Arc::new(object), meta: ObjectMeta { resource_version, ..ObjectMeta::default() } })
    }
}

impl<V: View> Resource for Watched<V> {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.version.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn metadata_api() -> bool {
        V::METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
