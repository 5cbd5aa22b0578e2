//! `check`: what one change to a cluster would set off.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};
use hubside_core::cli::{Output, Table, escape, one_stdin, print, warn};
use serde::Serialize;

use crate::{
    api::{CLUSTER_PLACEMENT, Cluster, MEMBER_CLUSTER, RESOURCE_PLACEMENT, names::Name, placement_watches},
    cli::CheckArgs,
    command::input,
    wake::{
        decide::{Clause, Update},
        index::Placements,
        reasons::Reason,
    },
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    cluster: &'a str,
    reasons: &'a [Reason],
    placements: Vec<&'a Name>,
    /// Empty for a placement that only `--wake=upstream` wakes.
    clauses: BTreeMap<&'a Name, Vec<Clause>>,
    upstream_count: usize,
}

pub(crate) async fn run(args: &CheckArgs) -> Result<()> {
    one_stdin([&*args.old, &args.new].into_iter().chain(args.placements.as_deref()))?;
    let old: Cluster = input::one_in(&args.old, &[MEMBER_CLUSTER])?;
    let new: Cluster = input::one_in(&args.new, &[MEMBER_CLUSTER])?;
    ensure!(
        old.name == new.name,
        "OLD is {:?} and NEW is {:?}, but they must be one cluster",
        old.name,
        new.name
    );
    input::warn_of_omitted_namespaces([&old, &new]);
    let placements = read_placements(args).await?;

    let mut report = Report { cluster: &new.name, ..Report::default() };
    let update = Update::between((&old).into(), (&new).into(), args.rules.leaving, args.query.now());
    if let Some(Update { reasons, scope }) = &update {
        report.reasons = reasons;
        report.placements = placements.woken(*scope, args.rules.wake);
        report.clauses =
            report.placements.iter().map(|&name| (name, placements.clauses(name, *scope))).collect();
        report.upstream_count = placements.upstream_count(*scope);
    }
    if args.query.output == Output::Table {
        print(&format!("{}\n", escape(&report.summary(placements.iter().len()))))?;
        if report.placements.is_empty() {
            return Ok(());
        }
    }
    args.query.output.print(&report, Report::table)
}

async fn read_placements(args: &CheckArgs) -> Result<Placements> {
    let mut objects = Vec::new();
    if let Some(path) = &args.placements {
        objects = input::all_in(path, &[CLUSTER_PLACEMENT, RESOURCE_PLACEMENT])?;
    } else {
        let hub = args.query.hub().await?;
        for watch in placement_watches() {
            objects.extend(hub.list(&watch).await?);
        }
    }
    let mut placements = Placements::default();
    for object in objects {
        if let Err(why) = &object.view {
            warn(&format!("cannot read {}: {why}", object.key));
        }
        placements.set(&(&object.key).into(), Arc::new(object));
    }
    Ok(placements)
}

impl Report<'_> {
    fn summary(&self, total: usize) -> String {
        if self.reasons.is_empty() {
            return format!("{}: the update has no reason, and wakes nothing", self.cluster);
        }
        let reasons = self.reasons.iter().map(|reason| reason.name()).collect::<Vec<_>>().join(", ");
        let (woken, upstream) = (self.placements.len(), self.upstream_count);
        format!(
            "{} ({reasons}) wakes {woken} of {total} placements; upstream would wake {upstream}",
            self.cluster
        )
    }

    fn table(&self) -> Table {
        let row = |(name, clauses): (&&Name, &Vec<Clause>)| {
            let why =
                clauses.first().map_or("upstream wakes it, though nothing can change", |one| one.meaning());
            let clauses: Vec<_> = clauses.iter().map(|clause| format!("{clause:?}").to_lowercase()).collect();
            [name.to_string(), clauses.join(","), why.to_owned()]
        };
        Table::new(["PLACEMENT", "CLAUSES", "WHY"], self.clauses.iter().map(row))
    }
}

impl Clause {
    fn meaning(self) -> &'static str {
        match self {
            Self::Deleting => "the cluster is leaving",
            Self::Unsettled => "the scheduler has not caught up with its policy",
            Self::Gains => "the cluster now fits",
            Self::Unselected => "the cluster fits and is not selected",
            Self::Recovers => "an error that aborted its scheduling is gone",
            Self::Spread => "a label that it spreads over changed",
            Self::Sorter => "a property that it sorts by no longer stands in the way",
            Self::Unreadable => "it cannot be judged",
        }
    }
}
