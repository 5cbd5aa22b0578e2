//! `drain`: shows what a cluster would lose, asks, taints it `NoSelect`, and waits for the placements.

mod addons;
mod placements;

use std::{collections::HashSet, time::Duration};

use anyhow::anyhow;
use hubside_core::{
    cache::Watch,
    cli::{self, Table, format_duration, print, warn},
    client::Error,
    clock::{self, after},
    object::{Key, Object},
    ocm::{CORDONED, DECISION, NO_SELECT, PLACEMENT, Stay, Taint},
    source::Source,
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use self::{
    addons::{Addons, Fate},
    placements::Placements,
};
use super::{batch::Batch, cordon::cordon};
use crate::{api::cluster::Cluster, cli::DrainArgs};

const POLL_PERIOD: Duration = Duration::from_secs(2);

pub(crate) async fn run(args: &DrainArgs) -> anyhow::Result<()> {
    let (mut batch, clusters) = Batch::select(&args.cordon.targets).await?;
    if !clusters.is_empty()
        && let Err(error) = drain(&mut batch, clusters, args).await
    {
        batch.fail(error);
    }
    batch.finish()
}

async fn drain(batch: &mut Batch, clusters: Vec<Object<Cluster>>, args: &DrainArgs) -> anyhow::Result<()> {
    let placements = match read_placements(&batch.source()).await {
        Err(error) if matches!(error.downcast_ref(), Some(Error::NotServed(_))) => None,
        placements => Some(placements?),
    };
    preview(&batch.source(), placements.as_ref().unwrap_or(&Placements::default()), &clusters).await?;
    let dry_run = args.cordon.targets.write.dry_run;
    anyhow::ensure!(
        args.yes || dry_run || confirm(clusters.len())?,
        "nothing was drained: answer yes, or give --yes"
    );
    let mut tainted = Vec::new();
    for cluster in clusters {
        let reason = args.cordon.reason.as_deref();
        tainted.extend(batch.edit(cluster, |object, view| cordon(object, view, NO_SELECT, reason)).await);
    }
    if dry_run { Ok(()) } else { wait(batch, tainted, placements.is_some(), args.timeout).await }
}

async fn read_placements(source: &Source) -> anyhow::Result<Placements> {
    let placements = source.list(&Watch::new(PLACEMENT)).await?;
    let decisions = source.list(&Watch::new(DECISION)).await?;
    for decision in &decisions {
        if let Err(error) = &decision.view {
            warn(&format!("leaving out the unreadable PlacementDecision {}: {error}", decision.key));
        }
    }
    Ok(Placements::new(placements, &decisions))
}

fn stored_drain_taint(cluster: &Object<Cluster>) -> Option<&Taint> {
    cluster.view.as_ref().ok().and_then(Cluster::cordon).filter(|taint| taint.effect == NO_SELECT)
}

/// The cluster's taint from an earlier drain, or else the one that it would get now.
fn drain_taint(cluster: &Object<Cluster>, now: Timestamp) -> Taint {
    let new = Taint { time_added: Some(now), ..Taint::new(CORDONED, NO_SELECT) };
    stored_drain_taint(cluster).cloned().unwrap_or(new)
}

async fn preview(
    source: &Source,
    placements: &Placements,
    clusters: &[Object<Cluster>],
) -> anyhow::Result<()> {
    let now = Timestamp::now();
    let addons = Addons::read(source, clusters)
        .await
        .inspect_err(|error| warn(&format!("add-ons may be removed too, but cannot be shown: {error:#}")))
        .unwrap_or_default();
    let describe = |stay, what: &str| match stay {
        Stay::Until(end) if end > now => {
            format!("{what} after {}", format_duration(now.duration_until(end).unsigned_abs()))
        }
        Stay::Until(_) => what.to_owned(),
        Stay::Always => "tolerates the taint".to_owned(),
    };
    let mut rows = Vec::new();
    for cluster in clusters {
        let name = &cluster.key.name;
        let stays = placements.selecting(name, &drain_taint(cluster, now));
        for (placement, stay) in &stays {
            rows.push([
                name.to_string(),
                format!("placement {placement}"),
                describe(*stay, "drops the cluster"),
            ]);
        }
        for (key, addon) in addons.on(name) {
            // An add-on stays for as long as any of its placements has the cluster.
            let Some(stay) = addon.placements().filter_map(|key| stays.get(&key)).max() else { continue };
            let effect = match addons.fate(addon) {
                _ if *stay == Stay::Always => "stays: a placement tolerates the taint".to_owned(),
                Fate::Stays(why) => why.to_owned(),
                Fate::Removed(by) => describe(*stay, by) + ", with its own settings",
            };
            rows.push([name.to_string(), format!("add-on {key}"), effect]);
        }
    }
    if rows.is_empty() {
        return print("no placement is affected\n");
    }
    print(&Table::new(["CLUSTER", "OBJECT", "EFFECT"], rows).render()?)
}

fn confirm(clusters: usize) -> anyhow::Result<bool> {
    cli::confirm(&format!("Drain {clusters} cluster{}?", if clusters == 1 { "" } else { "s" }))
}

/// Waits for every placement that drops a cluster within the `timeout`. The others tolerate the taint.
///
/// On a hub that `has_placements`, their kinds are no longer optional: an empty list would mean "drained".
async fn wait(
    batch: &mut Batch,
    clusters: Vec<Object<Cluster>>,
    has_placements: bool,
    timeout: Duration,
) -> anyhow::Result<()> {
    let limit = SignedDuration::try_from(timeout).ok().filter(|limit| !limit.is_zero());
    let deadline = after(clock::now(), limit.unwrap_or(SignedDuration::MAX));
    // Each cluster that is not drained yet, with the placements that it was last seen to wait for.
    let mut pending: Vec<_> = clusters.into_iter().map(|cluster| (cluster, String::new())).collect();
    while !pending.is_empty() {
        match read_progress(batch, &pending, has_placements).await {
            Ok((placements, drained)) => {
                for (cluster, waits_for) in std::mem::take(&mut pending) {
                    if !drained.contains(&cluster.key) {
                        batch.fail(anyhow!(
                            "{} is not drained: it was uncordoned or deleted meanwhile",
                            cluster.key
                        ));
                        continue;
                    }
                    let still = report(&cluster, &placements, deadline, &waits_for)?;
                    pending.extend(still.map(|waits_for| (cluster, waits_for)));
                }
            }
            Err(error) => warn(&format!("{error:#}")),
        }
        let left = Duration::try_from(clock::now().duration_until(deadline));
        let (Ok(left), false) = (left, pending.is_empty()) else { break };
        tokio::time::sleep(left.min(POLL_PERIOD)).await;
    }
    for (cluster, waits_for) in pending {
        let cause = if waits_for.is_empty() { "its placements" } else { &waits_for };
        batch.fail(anyhow!(
            "{} still waits for {cause} after {}; it keeps its taint",
            cluster.key,
            format_duration(timeout)
        ));
    }
    Ok(())
}

/// The placements, and the clusters that still had their drain taint after that read.
async fn read_progress(
    batch: &Batch,
    pending: &[(Object<Cluster>, String)],
    has_placements: bool,
) -> anyhow::Result<(Placements, HashSet<Key>)> {
    let placements =
        if has_placements { read_placements(&batch.source()).await? } else { Placements::default() };
    let clusters = batch.read_again(pending.iter().map(|(cluster, _)| &cluster.key)).await?;
    let drained = clusters.into_iter().filter(|cluster| stored_drain_taint(cluster).is_some());
    Ok((placements, drained.map(|cluster| cluster.key).collect()))
}

/// Gives the placements that the cluster still waits for, if any, and prints them unless they were `printed`.
fn report(
    cluster: &Object<Cluster>,
    placements: &Placements,
    deadline: Timestamp,
    printed: &str,
) -> anyhow::Result<Option<String>> {
    let stays = placements.selecting(&cluster.key.name, &drain_taint(cluster, Timestamp::now()));
    let names = |in_time: bool| {
        let chosen = stays.iter().filter(|(_, stay)| (**stay <= Stay::Until(deadline)) == in_time);
        chosen.map(|(placement, _)| placement.to_string()).collect::<Vec<_>>().join(", ")
    };
    let (name, waits_for, tolerating) = (&cluster.key, names(true), names(false));
    if waits_for.is_empty() {
        let rest = if tolerating.is_empty() { "" } else { "; the taint is tolerated by " };
        return print(&format!("{name} drained{rest}{tolerating}\n")).map(|()| None);
    }
    if waits_for != printed {
        print(&format!("{name} waits for {waits_for}\n"))?;
    }
    Ok(Some(waits_for))
}
