//! Lets kube's watcher carry our slim objects.

use std::{borrow::Cow, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Resource,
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

/// Lists the objects of `kind` that pass `filter`, and then watches them.
pub(super) fn events<V: View>(client: &Client, kind: Kind, filter: &Filter) -> Events<V> {
    let api = match filter.namespace.as_str() {
        "" => Api::all_with(client.for_watcher(), &kind),
        namespace => Api::namespaced_with(client.for_watcher(), namespace, &kind),
    };
    let selector = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let config = watcher::Config {
        label_selector: selector(&filter.labels),
        field_selector: selector(&filter.fields),
        timeout: Some(WATCH_SECONDS),
        page_size: Some(V::PAGE_SIZE),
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
