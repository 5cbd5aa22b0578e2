//! A leader publishes its settings on its Lease, so that commands need none of its flags.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    cache::Watch,
    cli::warn,
    client::{Filter, Program},
    clock,
    leader::Leadership,
    object::{Key, Kind, View, or_default},
    source::Source,
};

const SETTINGS: &str = "hubside.io/settings";

/// A running service, or one that ran: all the replicas that share one Lease.
#[derive(Debug, Serialize)]
pub struct Instance<S> {
    /// Its Lease.
    pub lease: Key,
    /// The leader's host, which is its pod's name. `None` if the Lease was released or has expired.
    pub leader: Option<String>,
    /// What its last leader published.
    pub settings: S,
}

/// Makes `settings` what the leader writes with its next renewal. Call it on every replica.
pub fn publish(leadership: &Leadership, settings: &impl Serialize) {
    leadership.status().settings = serde_json::to_string(settings).ok();
}

/// `lease` with what this replica publishes.
pub(crate) fn published(mut lease: Value, leadership: &Leadership) -> Value {
    if let Some(settings) = &leadership.status().settings {
        lease["metadata"]["annotations"][SETTINGS] = settings.as_str().into();
    }
    lease
}

/// The instances of `program` in all namespaces: first those with a leader, then by how lately they had one.
pub async fn find<S: DeserializeOwned>(
    source: &Source,
    program: Program,
) -> anyhow::Result<Vec<Instance<S>>> {
    let filter = Filter {
        labels: format!("app.kubernetes.io/part-of=hubside,app.kubernetes.io/name={}", program.name),
        ..Filter::default()
    };
    let (leases, now) = (source.list::<Lease>(&Watch::of::<Lease>().filter(filter)).await?, Timestamp::now());
    let mut found = Vec::new();
    // Files are not filtered, and a cluster's agent may label its own Lease.
    for object in leases.into_iter().filter(|lease| lease.key.name.starts_with(&program.field_manager())) {
        let Ok(Lease { metadata, spec }) = object.view else { continue };
        match metadata.annotations.settings.as_deref().map(serde_json::from_str) {
            Some(Ok(settings)) => {
                found.push((
                    spec.renew_time,
                    Instance { lease: object.key, leader: spec.leader(now), settings },
                ));
            }
            Some(Err(error)) => {
                warn(&format!("the settings on the Lease {} are unreadable: {error}", object.key));
            }
            None => {}
        }
    }
    found.sort_by_key(|(renewed, instance)| instance.leader.is_none().then_some(std::cmp::Reverse(*renewed)));
    Ok(found.into_iter().map(|(_, instance)| instance).collect())
}

#[derive(Debug, Deserialize)]
struct Lease {
    metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

impl View for Lease {
    const KIND: Kind = Kind::LEASE;
}

#[derive(Debug, Deserialize)]
struct Metadata {
    #[serde(default, deserialize_with = "or_default")]
    annotations: Annotations,
}

#[derive(Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "hubside.io/settings")]
    settings: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: Option<String>,
    lease_duration_seconds: Option<i64>,
    #[serde(deserialize_with = "clock::lenient")]
    renew_time: Option<Timestamp>,
}

impl Spec {
    fn leader(&self, now: Timestamp) -> Option<String> {
        let expiry = clock::after(self.renew_time?, SignedDuration::from_secs(self.lease_duration_seconds?));
        let holder = self.holder_identity.as_deref().filter(|holder| !holder.is_empty() && now < expiry)?;
        Some(holder.rsplit_once('_').map_or(holder, |(host, _)| host).to_owned())
    }
}
