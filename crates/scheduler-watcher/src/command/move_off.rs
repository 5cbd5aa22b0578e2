//! `move`: gets placements off a cluster that is dead, or that they no longer fit.

mod eviction;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use hubside_core::{
    cli::{self, Output, Table},
    client::{Client, Filter},
    object::Key,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::{
    PROGRAM,
    api::{
        BUDGET, Budget,
        names::{Name, list},
    },
    cli::MoveArgs,
    command::{
        fleet::Fleet,
        input,
        output::{first_error, progress},
    },
    follow::evict::{Forecast, Verdict},
    schedule::cycle::Clusters,
};

#[derive(Serialize)]
struct Row {
    placement: Key,
    #[serde(flatten)]
    forecast: Forecast,
    /// Whether it has left the cluster, and is available on those that it went to.
    moved: bool,
    /// Why it has not moved as previewed.
    error: Option<String>,
}

pub(crate) async fn run(args: &MoveArgs) -> Result<()> {
    let (client, cluster) = (args.kubeconfig.connect(PROGRAM).await?, Name::from(&*args.cluster));
    let mut rows = preview(&client, &cluster).await?;
    let moving = rows.iter().filter(|row| row.forecast.verdict == Verdict::Moves).count();
    let acts = moving > 0 && !args.dry_run;
    if args.output == Output::Table {
        args.output.print(&rows, |rows| table(rows))?;
    } else if acts {
        table(&rows).render()?.lines().for_each(cli::note);
    }

    if acts {
        if !args.yes {
            ensure!(confirm(moving, &cluster)?, "nothing was moved");
            keep_unchanged(&mut rows, &preview(&client, &cluster).await?);
        }
        eviction::carry_out(&client, &cluster, &mut rows, args.timeout).await;
    }
    if args.output != Output::Table {
        args.output.print(&rows, |rows| table(rows))?;
    }
    if args.dry_run {
        return Ok(());
    }
    let moved = rows.iter().filter(|row| row.moved).count();
    progress(&format!("{moved} of {} placements moved off {cluster}", rows.len()));
    first_error(rows.into_iter().filter_map(|Row { placement, forecast, error, .. }| {
        let blocked = (forecast.verdict == Verdict::Blocked).then_some(forecast.reason);
        Some(format!("{placement}: {}", error.or(blocked)?))
    }))
}

async fn preview(client: &Client, cluster: &Name) -> Result<Vec<Row>> {
    let fleet = Fleet::on_hub(client).await?;
    let objects =
        fleet.clusters.as_ref().context("move needs the clusters, to tell where a placement would go")?;
    let object = objects.iter().find(|object| object.key.name == **cluster);
    let object = object.with_context(|| format!("the hub has no MemberCluster {cluster}"))?;
    ensure!(!object.deleting, "{cluster} is leaving the fleet; its placements move once it is gone");

    let budgets = input::list::<Budget>(client, BUDGET, &Filter::default()).await;
    let budgets =
        input::if_allowed(budgets, "a disruption budget may still refuse an eviction")?.into_iter().flatten();
    let budgets: HashMap<_, _> = budgets.filter_map(|object| Some((object.key, object.view.ok()?))).collect();
    let (clusters, now) = (Clusters::new(objects, true).ignoring_leaving(), Timestamp::now());
    let there = fleet.followed().filter(|followed| followed.bound.iter().any(|one| one.cluster == *cluster));
    let rows = there.map(|followed| Row {
        placement: followed.key.clone(),
        forecast: followed.forecast(cluster, &clusters, budgets.get(followed.key), now),
        moved: false,
        error: None,
    });
    Ok(rows.collect())
}

/// The question may have stood for long, and the user agreed only to the moves that were shown.
fn keep_unchanged(rows: &mut [Row], fresh: &[Row]) {
    for row in rows.iter_mut().filter(|row| row.forecast.verdict == Verdict::Moves) {
        let same = |one: &Row| {
            (&one.placement, one.forecast.verdict, &one.forecast.to)
                == (&row.placement, Verdict::Moves, &row.forecast.to)
        };
        if !fresh.iter().any(same) {
            row.error = Some("the fleet has changed since the preview, so it was not evicted".to_owned());
        }
    }
}

fn confirm(count: usize, cluster: &Name) -> Result<bool> {
    cli::confirm(&format!("Evict {count} placement{} from {cluster}?", if count == 1 { "" } else { "s" }))
}

fn table(rows: &[Row]) -> Table {
    let cells = rows.iter().map(|Row { placement, forecast, .. }| {
        let verdict = format!("{:?}", forecast.verdict).to_lowercase();
        [placement.to_string(), verdict, list(&forecast.to), forecast.reason.clone()]
    });
    Table::new(["PLACEMENT", "VERDICT", "TO", "REASON"], cells)
}
