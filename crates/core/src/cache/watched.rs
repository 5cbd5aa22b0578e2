//! Lets kube's watcher carry our slim objects, and stops it from resuming a watch that it must not trust.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use http::{Request, Response};
use kube::{
    Api, Resource,
    client::Body,
    core::{DynamicResourceScope, ObjectMeta},
    runtime::watcher,
};
use serde::{Deserialize, Deserializer};
use tokio::time::{Instant, sleep};

use crate::{
    client::{Client, Error, Filter},
    object::{AnyView, Kind, Object},
};

/// A silently dead watch is noticed 5 s after this.
const WATCH_SECONDS: u32 = 60;
/// The hub ends a watch about this close to its time.
const ON_TIME: Duration = Duration::from_secs(3);
const PAUSE_AFTER_BREAK: Duration = Duration::from_millis(500);

pub(super) type Events<V> = BoxStream<'static, watcher::Result<watcher::Event<Watched<V>>>>;

/// Watches the objects of `kind` that pass `filter`, from `revision` on. The watcher can start only from a list of its
/// own, so that is answered here, with no items and the revision of the list that we have read piece by piece.
///
/// A watch that did not end on time may have ended in a restore of etcd, of which the hub gives no sign once its
/// revision has passed the old one. So that is [`Error::WatchBroke`], unless `breaks_are_usual`: behind a proxy that
/// cuts long connections, a list after each would load the hub, so only the revision is checked.
pub(super) fn events<V: AnyView>(
    client: &Client,
    kind: Kind,
    filter: &Filter,
    revision: u64,
    mut breaks_are_usual: bool,
) -> Events<V> {
    let (mut last_began, checking) = (None::<Instant>, Arc::new((client.clone(), filter.clone())));
    let kube = client.kube_with(move |request| {
        let is_list = resumes_from(request).is_none();
        let broke_at = resumes_from(request).filter(|_| {
            let lasted = last_began.replace(Instant::now()).map(|began| began.elapsed());
            let on_time =
                lasted.map(|lasted| lasted.abs_diff(Duration::from_secs(WATCH_SECONDS.into())) < ON_TIME);
            breaks_are_usual &= on_time != Some(true);
            on_time == Some(false)
        });
        let checking = Arc::clone(&checking);
        async move {
            if is_list {
                let list = format!(r#"{{"metadata": {{"resourceVersion": "{revision}"}}, "items": []}}"#);
                return Ok(Some(Response::new(list.into_bytes().into())));
            }
            let (Some(seen), (client, filter)) = (broke_at, &*checking) else { return Ok(None) };
            // The watcher itself never pauses, however fast its watches end.
            sleep(PAUSE_AFTER_BREAK).await;
            let revision = client.revision(kind, filter).await?;
            if revision < seen {
                client.history().went_back(seen, revision);
            }
            if breaks_are_usual && revision >= seen { Ok(None) } else { Err(Error::WatchBroke) }
        }
    });
    let api = match filter.namespace.as_str() {
        "" => Api::all_with(kube, &kind),
        namespace => Api::namespaced_with(kube, namespace, &kind),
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

/// The revision of a watch request. The watcher's lists name none.
fn resumes_from(request: &Request<Body>) -> Option<u64> {
    request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix("resourceVersion=")?.parse().ok())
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

impl<'de, V: AnyView> Deserialize<'de> for Watched<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Object::<V>::deserialize(deserializer)?;
        let resource_version = Some(object.resource_version.to_string());
        Ok(Self { object: Arc::new(object), meta: ObjectMeta { resource_version, ..ObjectMeta::default() } })
    }
}

impl<V: AnyView> Resource for Watched<V> {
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
