//! `explain`: why a placement is not on a cluster.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hubside_core::{
    cache::Watch,
    cli::{Table, one_stdin, warn},
    object::Object,
    source::Source,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    api::{CLUSTER_PLACEMENT, Cluster, MEMBER_CLUSTER, Placement, Policy, RESOURCE_PLACEMENT},
    cli::ExplainArgs,
    command::input,
    schedule::filter::refusals,
};

#[derive(Serialize)]
struct Row {
    cluster: SmolStr,
    fits: bool,
    reason: String,
}

pub(crate) async fn run(args: &ExplainArgs) -> Result<()> {
    let (placement, clusters) = if let Some(clusters) = &args.clusters {
        let file = Path::new(&args.placement);
        one_stdin([file, clusters])?;
        let placement = input::one_in(file, &[CLUSTER_PLACEMENT, RESOURCE_PLACEMENT])?;
        (placement, input::all_in(clusters, &[MEMBER_CLUSTER])?)
    } else {
        from_hub(args).await?
    };
    input::warn_of_omitted_namespaces(clusters.iter().flat_map(|cluster| &cluster.view));
    let rows = rows(&placement, &clusters, args.query.now());
    args.query.output.print(&rows, |rows| {
        let yes_or_no = |row: &Row| if row.fits { "yes" } else { "no" }.to_owned();
        let cells = rows.iter().map(|row| [row.cluster.to_string(), yes_or_no(row), row.reason.clone()]);
        Table::new(["CLUSTER", "FITS", "REASON"], cells)
    })?;
    if let Policy::Fixed(names) = &*placement.policy {
        for name in names.iter().filter(|name| rows.iter().all(|row| row.cluster != ***name)) {
            warn(&format!("clusterNames has {name}, and there is no such cluster"));
        }
    }
    Ok(())
}

async fn from_hub(args: &ExplainArgs) -> Result<(Placement, Vec<Object<Cluster>>)> {
    let file = Path::new(&args.placement);
    // `new.json` is a valid name too.
    let is_manifest =
        file.is_file() && file.extension().is_some_and(|one| one == "json" || one == "yaml" || one == "yml");
    let client = args.query.connect().await?;
    let placement = if let Some(key) = input::placement_key(&args.placement).filter(|_| !is_manifest) {
        let kind = if key.namespace.is_empty() { CLUSTER_PLACEMENT } else { RESOURCE_PLACEMENT };
        let hint = "name a ResourcePlacement as NAMESPACE/NAME, and a file as ./FILE";
        let found = client.get(kind, &key).await.with_context(|| format!("reading {} {key}", kind.name))?;
        input::readable(found.with_context(|| format!("the hub has no {} {key}; {hint}", kind.name))?)?
    } else {
        ensure!(
            file.exists() || file == "-",
            "{:?} is not NAME or NAMESPACE/NAME, and there is no such file",
            args.placement
        );
        input::one_in(file, &[CLUSTER_PLACEMENT, RESOURCE_PLACEMENT])?
    };
    Ok((placement, Source::Hub(client).list(&Watch::new(MEMBER_CLUSTER)).await?))
}

fn rows(placement: &Placement, clusters: &[Object<Cluster>], now: Timestamp) -> Vec<Row> {
    let row = |object: &Object<Cluster>| {
        let (fits, reason) = match &object.view {
            Err(why) => (false, format!("cannot read the cluster: {why}")),
            Ok(cluster) => {
                let against: Vec<_> =
                    refusals(placement, cluster, now).iter().map(ToString::to_string).collect();
                match (against.is_empty(), placement.selected.contains(&cluster.name)) {
                    (true, true) => (true, "selected".to_owned()),
                    (true, false) => (true, "not selected".to_owned()),
                    (false, true) => (false, format!("{}; selected earlier", against.join("; "))),
                    (false, false) => (false, against.join("; ")),
                }
            }
        };
        Row { cluster: object.key.name.clone(), fits, reason }
    };
    clusters.iter().map(row).collect()
}
