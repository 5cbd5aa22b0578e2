//! `explain`: each cluster's taint, the one it should have, and why.

use std::time::Duration;

use anyhow::ensure;
use hubside_core::{
    cache::Store,
    cli::{Table, format_duration, warn},
    client::Error,
    object::{Key, Object},
    source::Source,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    PROGRAM,
    api::{
        cluster::{self, Availability, Cluster},
        lease::{self, Lease},
        taint::{HealthTaint, TaintFields},
    },
    cli::ExplainArgs,
    leases::heartbeats::Heartbeat,
    taints::decide::decide,
};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    cluster: Key,
    available: Option<Availability>,
    heartbeat_age_seconds: Option<u64>,
    lease_expired: bool,
    taints: Vec<HealthTaint>,
    wanted: Vec<HealthTaint>,
    why: String,
    other_taints: Vec<TaintFields>,
}

pub(crate) async fn run(args: &ExplainArgs) -> anyhow::Result<()> {
    let source = args.source.open(PROGRAM).await?;
    let mut clusters = source.list::<Cluster>(&cluster::watch(None)).await?;
    if let Some(name) = &args.cluster {
        clusters.retain(|cluster| cluster.key.name == name);
        ensure!(!clusters.is_empty(), "there is no ManagedCluster named {name:?}");
    }
    let leases = read_leases(&source, args.cluster.as_deref().unwrap_or_default()).await?;

    let now = args.now.unwrap_or_else(Timestamp::now);
    let lease_of = |cluster: &Object<Cluster>| leases.get(&lease::key(&cluster.key.name));
    let rows: Vec<_> =
        clusters.iter().map(|one| explain(one, lease_of(one).map(AsRef::as_ref), now)).collect();
    args.output.print(&rows, |rows| {
        Table::new(["CLUSTER", "AVAILABLE", "HEARTBEAT", "TAINT", "WANTED", "WHY"], rows.iter().map(cells))
    })
}

/// Only a role for `--monitor-leases` may list Leases, and the rest of the answer does not need them.
async fn read_leases(source: &Source, namespace: &str) -> anyhow::Result<Store<Lease>> {
    let mut leases = Store::default();
    match source.list(&lease::watch(namespace)).await {
        Ok(found) => leases.extend(found),
        Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })) => {
            warn(&format!("heartbeats are not shown: {error:#}"));
        }
        Err(error) => return Err(error),
    }
    Ok(leases)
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
    let lease_expired = heartbeat.is_some_and(|heartbeat| heartbeat.expiry(cluster) <= now);
    let taints: Vec<_> = cluster.health_taints().collect();
    let (wanted, why) = decide(object).map_or_else(
        || (taints.clone(), "it is being deleted, and left alone"),
        |decision| (decision.taints, decision.why),
    );
    let others = cluster.taints.iter().map(|taint| &taint.fields).filter(|taint| taint.health().is_none());
    let other_taints: Vec<_> = others.cloned().collect();
    let other_notes = other_taints.iter().map(|taint| format!("; it also has the taint {taint}"));
    let other_notes = other_notes.collect::<Vec<_>>().concat();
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
        why: format!("{why}{heartbeat_note}{other_notes}"),
        other_taints,
        ..named
    }
}

fn cells(row: &Explanation) -> [String; 6] {
    let names = |taints: &[HealthTaint]| taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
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
