//! `explain`: each cluster's taint, the one it should have, and why.

use std::time::Duration;

use anyhow::ensure;
use hubside_core::{
    cache::{Store, Watch},
    cli::{Table, format_duration},
    object::{Key, Object},
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    PROGRAM,
    api::{self, Availability, Cluster, LEASE_NAME, Lease, OwnTaint},
    cli::ExplainArgs,
    leases::{self, Heartbeat},
    taints::decide,
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    cluster: Key,
    available: Option<Availability>,
    heartbeat_age_seconds: Option<u64>,
    lease_expired: bool,
    taints: Vec<OwnTaint>,
    wanted: Vec<OwnTaint>,
    why: String,
}

pub(crate) async fn run(args: &ExplainArgs) -> anyhow::Result<()> {
    let source = args.source.open(PROGRAM).await?;
    let mut clusters = source.list::<Cluster>(&Watch::new(api::CLUSTER)).await?;
    if let Some(name) = &args.cluster {
        clusters.retain(|cluster| cluster.key.name == name);
        ensure!(!clusters.is_empty(), "there is no ManagedCluster named {name:?}");
    }
    let mut leases = Store::default();
    leases.extend(source.list(&api::watch_leases(args.cluster.as_deref().unwrap_or_default())).await?);

    let now = args.now.unwrap_or_else(Timestamp::now);
    let lease_of = |cluster: &Object<Cluster>| leases.get(&Key::new(cluster.key.name.clone(), LEASE_NAME));
    let rows: Vec<_> =
        clusters.iter().map(|one| explain(one, lease_of(one).map(AsRef::as_ref), now)).collect();
    args.output.print(&rows, |rows| {
        Table::new(["CLUSTER", "AVAILABLE", "HEARTBEAT", "TAINT", "WANTED", "WHY"], rows.iter().map(cells))
    })
}

fn explain(object: &Object<Cluster>, lease: Option<&Object<Lease>>, now: Timestamp) -> Explanation {
    let named = Explanation { cluster: object.key.clone(), ..Explanation::default() };
    let cluster = match &object.view {
        Ok(cluster) => cluster,
        Err(error) => {
            return Explanation { why: format!("it is unreadable, and left alone: {error}"), ..named };
        }
    };
    let has_time =
        |lease: &&Object<Lease>| lease.view.as_ref().is_ok_and(|lease| lease.spec.renew_time.is_some());
    let heartbeat = lease.filter(has_time).map(|lease| Heartbeat::of(lease, None, now));
    let lease_expired = heartbeat.is_some_and(|heartbeat| leases::expiry(cluster, heartbeat) <= now);
    let taints: Vec<_> = cluster.own_taints().collect();
    let (wanted, why) = if object.deleting {
        (taints.clone(), "it is being deleted, and left alone")
    } else {
        let (wanted, why) = decide::wanted(cluster);
        (Vec::from_iter(wanted), why)
    };
    let heartbeat_note = match cluster.availability() {
        _ if !(lease_expired && cluster.was_accepted) => "",
        Some(Availability::Unknown) => "; its Lease has expired",
        _ => "; but its Lease has expired, so a lease monitor will mark it Unknown",
    };
    Explanation {
        available: cluster.availability(),
        heartbeat_age_seconds: heartbeat
            .map(|heartbeat| now.duration_since(heartbeat.at).unsigned_abs().as_secs()),
        lease_expired,
        taints,
        wanted,
        why: format!("{why}{heartbeat_note}"),
        ..named
    }
}

fn cells(row: &Explanation) -> [String; 6] {
    let names = |taints: &[OwnTaint]| taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    [
        row.cluster.to_string(),
        row.available.map(|available| format!("{available:?}")).unwrap_or_default(),
        row.heartbeat_age_seconds
            .map(|age| format_duration(Duration::from_secs(age)) + " ago")
            .unwrap_or_default(),
        names(&row.taints),
        names(&row.wanted),
        row.why.clone(),
    ]
}
