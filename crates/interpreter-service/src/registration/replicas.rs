//! The replicas' Leases in Karmada's API server. Each holds an offer, and shows by changing that it is alive.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use hubside_core::{
    client::{Client, Error, Filter, Patch},
    object::{Key, Kind, Object, View},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde::Deserialize;
use serde_json::json;
use smol_str::SmolStr;

use super::{LABEL, offer::Offer, registered::Metadata};

const OFFER: &str = "hubside.io/offer";
/// Set by `unregister`. While one live replica has it, none registers.
const UNREGISTERED: &str = "hubside.io/unregistered";
const RENEW_PERIOD: Duration = Duration::from_secs(10);
/// A Lease that we have seen unchanged for this long is a dead replica's. Other hosts' clocks play no part.
const LEASE_DURATION: Duration = Duration::from_secs(40);

#[derive(Debug, Deserialize)]
pub(crate) struct Lease {
    metadata: Metadata,
}

impl View for Lease {
    const KIND: Kind = Kind::LEASE;
    const METADATA_ONLY: bool = true;
}

fn annotation<'a>(lease: &'a Object<Lease>, name: &str) -> Option<&'a str> {
    lease.view.as_ref().ok()?.metadata.annotations.get(name).map(String::as_str)
}

/// The Leases of one registration, the oldest first.
pub(crate) async fn list(client: &Client, namespace: &str, name: &str) -> Result<Vec<Object<Lease>>> {
    let filter =
        Filter { namespace: namespace.into(), labels: format!("{LABEL}={name}"), ..Filter::default() };
    let mut leases = client.list::<Lease>(&filter).await.context("listing the replicas' Leases")?.objects;
    leases.sort_by_cached_key(|lease| {
        lease.view.as_ref().ok().map(|view| view.metadata.creation_timestamp.clone())
    });
    Ok(leases)
}

pub(crate) fn offer_of(lease: &Object<Lease>) -> Result<Offer> {
    serde_json::from_str(annotation(lease, OFFER).unwrap_or_default())
        .with_context(|| format!("reading the offer in the Lease {}", lease.key))
}

/// Keeps a replica from registering for as long as it runs.
pub(crate) async fn stop(client: &Client, lease: &Object<Lease>) -> Result<(), Error> {
    let mark =
        Patch::merge(lease, json!({"metadata": {"annotations": {UNREGISTERED: "true"}}})).any_version();
    super::unless_gone(client.patch(Kind::LEASE, &mark).await)
}

/// This replica's Lease, and what it has seen of the others'.
pub(super) struct Replicas {
    name: String,
    own: Key,
    renewed: Option<Instant>,
    is_stopped: bool,
    /// Each Lease's version, and since when we have seen it.
    seen: BTreeMap<Key, (SmolStr, Instant)>,
}

impl Replicas {
    pub(super) fn new(name: &str, own: Key) -> Self {
        Self { name: name.into(), own, renewed: None, is_stopped: false, seen: BTreeMap::new() }
    }

    /// While the API server is away nobody can renew, so that time must not count.
    pub(super) fn forget(&mut self) {
        self.seen.clear();
    }

    /// Publishes `own`, and gives the offer of each live replica. `None` if they were told to stop registering.
    pub(super) async fn exchange(&mut self, client: &Client, own: &Offer) -> Result<Option<Vec<Offer>>> {
        let mut leases = list(client, &self.own.namespace, &self.name).await?;
        let is_stopped = |lease: &Object<Lease>| annotation(lease, UNREGISTERED).is_some();
        let mine = leases.iter().find(|lease| lease.key == self.own);
        self.is_stopped |= mine.is_some_and(is_stopped);
        let is_new = mine.is_none();
        self.publish(client, mine, own).await.with_context(|| format!("writing the Lease {}", self.own))?;
        if is_new {
            // Of two replicas that start at once, at least one then sees the other.
            leases = list(client, &self.own.namespace, &self.name).await?;
        }

        self.seen.retain(|key, (version, _)| {
            leases.iter().any(|lease| lease.key == *key && lease.resource_version == *version)
        });
        let (mut offers, mut is_any_stopped) = (Vec::new(), self.is_stopped);
        for lease in &leases {
            let first_sight = || (lease.resource_version.clone(), Instant::now());
            let (_, since) = self.seen.entry(lease.key.clone()).or_insert_with(first_sight);
            if lease.key == self.own {
                offers.push(own.clone());
            } else if since.elapsed() > LEASE_DURATION {
                super::unless_gone(client.delete(Kind::LEASE, lease).await)
                    .context("deleting a dead replica's Lease")?;
                tracing::info!(lease = %lease.key, "forgot a replica that stopped renewing");
            } else {
                is_any_stopped |= is_stopped(lease);
                offers.push(offer_of(lease)?);
            }
        }
        anyhow::ensure!(
            leases.iter().any(|lease| lease.key == self.own),
            "the Lease {} was deleted",
            self.own
        );
        Ok((!is_any_stopped).then_some(offers))
    }

    async fn publish(&mut self, client: &Client, lease: Option<&Object<Lease>>, offer: &Offer) -> Result<()> {
        let offer = serde_json::to_string(offer)?;
        let is_fresh = self.renewed.is_some_and(|renewed| renewed.elapsed() < RENEW_PERIOD);
        if is_fresh && lease.is_some_and(|lease| annotation(lease, OFFER) == Some(&offer)) {
            return Ok(());
        }
        let spec = json!({
            "holderIdentity": self.own.name,
            "leaseDurationSeconds": LEASE_DURATION.as_secs(),
            "renewTime": MicroTime(Timestamp::now()),
        });
        let mut body = json!({"metadata": {"name": self.own.name, "labels": {LABEL: self.name}, "annotations": {OFFER: offer}}, "spec": spec});
        if self.is_stopped {
            body["metadata"]["annotations"][UNREGISTERED] = "true".into();
        }
        match lease {
            Some(lease) => client.patch(Kind::LEASE, &Patch::merge(lease, body).any_version()).await?,
            None => client.create(Kind::LEASE, &self.own.namespace, &body).await?,
        };
        self.renewed = Some(Instant::now());
        Ok(())
    }

    /// Deletes this replica's Lease. The registration stays as it is.
    pub(super) async fn leave(&self, client: &Client) -> Result<(), Error> {
        let Some(lease) = client.get::<Lease>(&self.own).await? else { return Ok(()) };
        client.delete(Kind::LEASE, &lease).await.map(drop)
    }
}
