//! `explain`: each cluster's taint, the one it should have, and why.

use std::{collections::HashMap, time::Duration};

use anyhow::ensure;
use hubside_core::{
    cli::{Table, format_duration, warn},
    client::Error,
    object::{Key, Object},
    ocm::{CORDONED, Taint},
    source::Source,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use super::{
    fleet,
    shards::{self, Shard},
};
use crate::{
    PROGRAM,
    api::{
        cluster::{Availability, Cluster},
        taint::HealthTaint,
    },
    cli::ExplainArgs,
    leases::heartbeats::Heartbeat,
    settings::Protection,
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
    /// Whether it should have `hubside.io/unhealthy`.
    held: bool,
    other_taints: Vec<Taint>,
    cordon_reason: Option<Box<str>>,
}

pub(crate) async fn run(args: &ExplainArgs) -> anyhow::Result<()> {
    let source = args.source.open(PROGRAM).await?;
    let clusters = fleet::clusters(&source, args.selector.as_deref()).await?;
    let only = args.cluster.as_deref();
    let shown: Vec<_> =
        clusters.iter().filter(|cluster| only.is_none_or(|name| cluster.key.name == name)).collect();
    if let Some(name) = only {
        ensure!(!shown.is_empty(), "there is no ManagedCluster named {name:?}");
    }

    let now = args.now.unwrap_or_else(Timestamp::now);
    let shards = unless_forbidden(shards::read(&source).await, "the instance's settings are not known")?;
    if shards.is_empty() && matches!(source, Source::Hub(_)) {
        warn("found no taint-controller on the hub, so this goes by the flags and their defaults");
    }
    let heartbeats = fleet::heartbeats(&source, now).await;
    let heartbeats: HashMap<_, _> = unless_forbidden(heartbeats, "heartbeats are not shown")?;
    let heartbeat_of = |cluster: &str| heartbeats.get(cluster).copied();

    // The protection and the brake of one instance, or of the clusters that have none.
    let rules = |shard: Option<&Shard>| {
        let protection = args
            .protection
            .over(shard.map_or(Protection::DEFAULT, |shard| shard.instance.settings.protection));
        let is_live = |shard: &&Shard| {
            shard.instance.leader.is_some() && args.protection.brake_threshold.is_none() && args.now.is_none()
        };
        let brake = protection.brake_threshold.0.map(|percent| {
            if let Some(shard) = shard.filter(is_live) {
                return Brake::from_status(shard.instance.settings.brake);
            }
            let members = clusters.iter().filter(|cluster| shard.is_none_or(|shard| shard.has(&cluster.key)));
            let is_new = |_: &str, cluster: &Cluster| History::estimate(cluster, now).is_new;
            Brake::estimate(&Count::of(members, heartbeat_of, is_new, now), percent)
        });
        (protection, brake)
    };
    let (by_shard, unmatched): (Vec<_>, _) = (shards.iter().map(Some).map(rules).collect(), rules(None));
    let row = |cluster: &Object<Cluster>| {
        let shard = shards.iter().position(|shard| shard.has(&cluster.key));
        let (protection, brake) = shard.map_or(unmatched, |index| by_shard[index]);
        let mut row = explain(cluster, protection, brake, heartbeat_of(&cluster.key.name), now);
        if !shards.is_empty() && shard.is_none_or(|index| shards[index].instance.leader.is_none()) {
            row.why += "; but no taint-controller looks after it now";
        }
        row
    };
    args.output.print(&shown.into_iter().map(row).collect::<Vec<_>>(), |rows| {
        Table::new(["CLUSTER", "AVAILABLE", "HEARTBEAT", "TAINT", "WANTED", "WHY"], rows.iter().map(cells))
    })
}

/// A role that may only read clusters still gets an answer.
fn unless_forbidden<T: Default>(read: anyhow::Result<T>, consequence: &str) -> anyhow::Result<T> {
    match read {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })) => {
            warn(&format!("{consequence}: {error:#}"));
            Ok(T::default())
        }
        read => read,
    }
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
    if let Some(verdict) = decide(object, &inputs, now) {
        why.push(verdict.why.to_owned());
        why.extend(verdict.holds.iter().map(Hold::to_string));
        if verdict.taints != row.taints && protection != Protection::OFF {
            why.push("the controller goes by its own clock, and may wait longer".to_owned());
        }
        (row.wanted, row.holds, row.held) = (verdict.taints, verdict.holds, verdict.is_held);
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
