//! `stuck`: whatever will not get further by itself, and what frees it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hubside_core::{
    cli::{Output, Table, one_stdin, print},
    object::Key,
};
use k8s_openapi::jiff::SignedDuration;
use serde::Serialize;
use tokio::time::sleep;

use crate::{
    cli::StuckArgs,
    command::{
        fleet::Fleet,
        input,
        output::{age, print_commands, warn},
        remedy::Commands,
    },
    follow::stuck::{Finding, Judge, NextCycle},
    schedule::cycle::Clusters,
};

/// A placement that is stuck, with its first cause. A leave that concerns no placement has an empty name.
#[derive(Serialize)]
struct Row {
    placement: Key,
    #[serde(flatten)]
    first: Advice,
    #[serde(flatten)]
    next_cycle: NextCycle,
    also: Vec<Advice>,
}

#[derive(Serialize)]
struct Advice {
    #[serde(flatten)]
    finding: Finding,
    command: Option<String>,
}

type Found = (Key, NextCycle, Vec<Advice>);

pub(crate) async fn run(args: &StuckArgs) -> Result<()> {
    one_stdin(args.files.paths(&args.query))?;
    let mut found = find(args).await?;
    // After a change of a cluster, nothing shows that the scheduler has the placement in its queue.
    if !found.is_empty() && !args.settle.is_zero() && args.files.paths(&args.query).next().is_none() {
        let causes =
            found.iter().flat_map(|(key, _, all)| all.iter().map(|one| (key.clone(), one.finding.cause)));
        let earlier: BTreeSet<_> = causes.collect();
        sleep(args.settle).await;
        found = find(args).await?;
        for (key, _, all) in &mut found {
            all.retain(|one| earlier.contains(&(key.clone(), one.finding.cause)));
        }
    }
    let rows = found.into_iter().filter_map(|(placement, next_cycle, all)| {
        let mut all = all.into_iter();
        Some(Row { placement, first: all.next()?, next_cycle, also: all.collect() })
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() && args.query.output == Output::Table {
        return print("no placement is stuck\n");
    }

    let lines =
        || rows.iter().flat_map(|row| [&row.first].into_iter().chain(&row.also).map(move |one| (row, one)));
    args.query.output.print(&rows, |_| {
        let cells = lines().map(|(row, Advice { finding, .. })| {
            let since = age(finding.since, args.query.now());
            [row.placement.to_string(), finding.cause.name().to_owned(), since, finding.reason.clone()]
        });
        Table::new(["PLACEMENT", "CAUSE", "SINCE", "REASON"], cells)
    })?;
    print_commands(args.query.output, lines().filter_map(|(_, advice)| advice.command.as_deref()))
}

async fn find(args: &StuckArgs) -> Result<Vec<Found>> {
    let fleet = Fleet::read(&args.files, &args.query, args.namespace.as_deref()).await?;
    if args.files.placements.is_some() || !args.query.filename.is_empty() {
        ensure!(fleet.clusters.is_some(), "stuck needs the clusters, from the hub, -f or --clusters");
        warn_of_missing_kinds(&fleet);
    }
    let (objects, now) = (fleet.clusters.iter().flatten(), args.query.now());
    input::warn_of_omitted_namespaces(objects.clone());
    let clusters = Clusters::new(objects, fleet.clusters.is_some()).ignoring_leaving();
    let patience = SignedDuration::try_from(args.after).unwrap_or(SignedDuration::MAX);
    let judge = Judge { clusters: &clusters, now, patience };

    let judged = fleet.followed().map(|followed| (followed.key.clone(), judge.placement(&followed)));
    let mut found: Vec<_> = judged.filter(|(_, (_, findings))| !findings.is_empty()).collect();
    found.sort_by_cached_key(|(key, _)| key.to_string());
    if args.namespace.is_none() {
        let leaves = judge.other_leaves(found.iter().flat_map(|(_, (_, findings))| findings));
        found.extend(leaves.into_iter().map(|leave| (Key::default(), (NextCycle::default(), vec![leave]))));
    }

    let commands = Commands { hub: &args.query.kubeconfig, related: &fleet.related, now };
    let advised = found.into_iter().map(|(key, (next_cycle, findings))| {
        let command = |finding: &Finding| commands.of(&key, finding.remedy.as_ref()?);
        let all =
            findings.into_iter().map(|finding| Advice { command: command(&finding), finding }).collect();
        (key, next_cycle, all)
    });
    Ok(advised.collect())
}

fn warn_of_missing_kinds(fleet: &Fleet) {
    for followed in fleet.followed() {
        if followed.bindings.is_none() {
            warn(
                "the files hold no bindings, so the placement's status stands in for them, and can be wrong",
            );
        }
        if followed.placement.external && followed.runs.is_none() {
            warn("the files hold no update runs, so a placement that waits for one is not listed");
        }
    }
}
