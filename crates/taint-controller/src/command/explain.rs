//! `explain`: each cluster's taint, the one it should have, and why.

use std::{collections::HashMap, time::Duration};

use anyhow::ensure;
use hubside_core::{
    cli::{Table, format_duration, warn},
    client::Error,
    object::{Key, Object},
    ocm::{CORDONED, Taint},
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::fleet;
use crate::{
    PROGRAM,
    api::{
        cluster::{Availability, Cluster},
        taint::HealthTaint,
    },
    cli::{ExplainArgs, Protection},
    leases::heartbeats::Heartbeat,
    taints::{
        brake::{Brake, Count},
        decide::{Inputs, decide},
        history::History,
        hold::Hold,
    },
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
    holds: Vec<Hold>,
    other_taints: Vec<Taint>,
    cordon_reason: Option<Box<str>>,
}

pub(crate) async fn run(args: &ExplainArgs) -> anyhow::Result<()> {
    let (source, threshold) = (args.source.open(PROGRAM).await?, args.protection.brake_threshold);
    let clusters = fleet::clusters(&source, args.selector.as_deref()).await?;
    let only = args.cluster.as_deref();
    let shown: Vec<_> =
        clusters.iter().filter(|cluster| only.is_none_or(|name| cluster.key.name == name)).collect();
    if let Some(name) = only {
        ensure!(!shown.is_empty(), "there is no ManagedCluster named {name:?}");
    }

    let now = args.now.unwrap_or_else(Timestamp::now);
    let heartbeats = match fleet::heartbeats(&source, only.filter(|_| threshold.is_none()), now).await {
        // Only a role for `--monitor-leases` may list Leases, and only the brake cannot be explained without.
        Err(error)
            if threshold.is_none()
                && matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })) =>
        {
            warn(&format!("heartbeats are not shown: {error:#}"));
            HashMap::new()
        }
        heartbeats => heartbeats?,
    };
    let heartbeat_of = |cluster: &str| heartbeats.get(cluster).copied();
    let brake =
        threshold.map(|percent| Brake::estimate(&Count::of(clusters.iter(), heartbeat_of, now), percent));

    let row = |cluster: &Object<Cluster>| {
        explain(cluster, args.protection, brake, heartbeat_of(&cluster.key.name), now)
    };
    args.output.print(&shown.into_iter().map(row).collect::<Vec<_>>(), |rows| {
        Table::new(["CLUSTER", "AVAILABLE", "HEARTBEAT", "TAINT", "WANTED", "WHY"], rows.iter().map(cells))
    })
}

fn explain(
    object: &Object<Cluster>,
    protection: Protection,
    brake: Option<Brake>,
    heartbeat: Option<Heartbeat>,
    now: Timestamp,
) -> Explanation {
    let named = Explanation { cluster: object.key.clone(), ..Explanation::default() };
    let cluster = match &object.view {
        Ok(cluster) => cluster,
        Err(error) => {
            return Explanation { why: format!("it is unreadable, and left alone: {error}"), ..named };
        }
    };
    let inputs = Inputs { protection, history: History::estimate(cluster, now), brake, heartbeat };
    let heartbeat = heartbeat.filter(|heartbeat| heartbeat.renew_time.is_some());
    let others =
        cluster.taints.iter().map(|taint| &taint.fields).filter(|taint| HealthTaint::of(taint).is_none());
    let mut row = Explanation {
        available: cluster.availability(),
        heartbeat_age_seconds: heartbeat
            .map(|heartbeat| now.duration_since(heartbeat.at).unsigned_abs().as_secs()),
        lease_expired: heartbeat.is_some_and(|heartbeat| heartbeat.expiry(cluster) <= now),
        taints: cluster.health_taints().collect(),
        other_taints: others.cloned().collect(),
        cordon_reason: cluster.cordon().and(cluster.annotations.cordon_reason.clone()),
        ..named
    };

    let mut why = Vec::new();
    if let Some(decision) = decide(object, &inputs, now) {
        why.push(decision.why.to_owned());
        why.extend(decision.holds.iter().map(Hold::to_string));
        if decision.patch.is_some() && protection != Protection::default() {
            why.push("the controller goes by its own clock, and may wait longer".to_owned());
        }
        (row.wanted, row.holds) = (decision.taints, decision.holds);
    } else {
        why.push("it is being deleted, and left alone".to_owned());
        row.wanted.clone_from(&row.taints);
    }
    if row.lease_expired && cluster.was_accepted {
        why.push(match row.available {
            Some(Availability::Unknown) => "its Lease has expired".to_owned(),
            _ => "but its Lease has expired, so a lease monitor will mark it Unknown".to_owned(),
        });
    }
    why.extend(row.other_taints.iter().map(|taint| match &row.cordon_reason {
        Some(reason) if taint.key == CORDONED => format!("it also has the taint {taint} ({reason})"),
        _ => format!("it also has the taint {taint}"),
    }));
    Explanation { why: why.join("; "), ..row }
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
