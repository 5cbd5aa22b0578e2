//! `stuck`: the placements that another cycle would change.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use hubside_core::cli::{Output, Table, one_stdin, print};
use serde::Serialize;
use tokio::time::sleep;

use crate::{
    api::names::Name,
    cli::StuckArgs,
    command::{
        fleet::Fleet,
        input,
        output::{list, warn},
    },
    schedule::{
        cycle::Clusters,
        stuck::{Stuck, stuck},
    },
};

#[derive(Serialize)]
struct Row {
    placement: Name,
    reason: String,
    #[serde(flatten)]
    stuck: Stuck,
}

pub(crate) async fn run(args: &StuckArgs) -> Result<()> {
    one_stdin(args.files.paths(&args.query))?;
    let mut found = find(args).await?;
    // After a change of a cluster, nothing shows that the scheduler has the placement in its queue.
    if !found.is_empty() && !args.settle.is_zero() && args.files.paths(&args.query).next().is_none() {
        sleep(args.settle).await;
        let earlier = std::mem::replace(&mut found, find(args).await?);
        found.retain(|placement, _| earlier.contains_key(placement));
    }
    if found.is_empty() && args.query.output == Output::Table {
        return print("no placement is stuck\n");
    }
    let rows: Vec<_> = found
        .into_iter()
        .map(|(placement, stuck)| Row { placement, reason: reason(&stuck), stuck })
        .collect();
    args.query.output.print(&rows, |rows| {
        Table::new(
            ["PLACEMENT", "REASON"],
            rows.iter().map(|row| [row.placement.to_string(), row.reason.clone()]),
        )
    })
}

async fn find(args: &StuckArgs) -> Result<BTreeMap<Name, Stuck>> {
    let fleet = Fleet::read(&args.files, &args.query).await?;
    let objects = fleet.clusters.context("stuck needs the clusters, from the hub, -f or --clusters")?;
    input::warn_of_omitted_namespaces(&objects);
    if args.files.placements.is_some() && args.query.bindings.is_none() {
        warn("without --bindings, the placement's status stands in for its bindings, and can be wrong");
    }
    let (clusters, now) = (Clusters::new(&objects, true).ignoring_leaving(), args.query.now());
    let found = fleet.placements.iter().filter_map(|object| {
        let placement = object.view.as_ref().ok()?;
        let bound = fleet.bindings.of(&object.key, placement);
        Some((Name::from(&object.key), stuck(placement, &clusters, &bound, now)?))
    });
    Ok(found.collect())
}

fn reason(Stuck { gains, loses, mismatch, error }: &Stuck) -> String {
    let parts = [
        ("the status lists ", &mismatch.listed_but_not_bound, " without a live binding"),
        ("the status leaves out the bound ", &mismatch.bound_but_not_listed, ""),
        ("a cycle would bind ", gains, ""),
        ("a cycle would unbind ", loses, ""),
    ];
    let parts = parts.into_iter().filter(|(_, names, _)| !names.is_empty());
    let parts = parts.map(|(before, names, after)| format!("{before}{}{after}", list(names)));
    parts.chain(error.iter().map(|error| format!("first mend {error}"))).collect::<Vec<_>>().join("; ")
}
