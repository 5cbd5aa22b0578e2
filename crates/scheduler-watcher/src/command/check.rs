//! `check`: what one change to a cluster would set off.

mod changes;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use hubside_core::cli::{Output, Table, escape, one_stdin, print};
use serde::Serialize;

use self::changes::{Change, WhatIf};
use crate::{
    api::{Cluster, MEMBER_CLUSTER, names::Name},
    cli::CheckArgs,
    command::{fleet::Fleet, input},
    schedule::mismatch::mismatch,
    wake::{
        decide::{Clause, Update},
        index::Placements,
        reasons::Reason,
    },
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preview<'a> {
    cluster: &'a str,
    reasons: &'a [Reason],
    placements: Vec<&'a Name>,
    /// Empty for a placement that only `--wake=upstream` wakes.
    clauses: BTreeMap<&'a Name, Vec<Clause>>,
    upstream_count: usize,
    changes: Vec<Change>,
}

pub(crate) async fn run(args: &CheckArgs) -> Result<()> {
    one_stdin(args.files.paths(&args.query).chain([&*args.old]).chain(args.new.as_deref()))?;
    let old = input::one_in::<Cluster>(&args.old, &[MEMBER_CLUSTER])?;
    let new = match (&args.new, args.removed) {
        (Some(path), false) => Some(input::one_in::<Cluster>(path, &[MEMBER_CLUSTER])?),
        (None, true) => None,
        _ => bail!("give either NEW or --removed"),
    };
    if let Some(new) = &new {
        let (old, new) = (&old.key.name, &new.key.name);
        ensure!(old == new, "OLD is {old:?} and NEW is {new:?}, but they must be one cluster");
    }
    let (fleet, now) = (Fleet::read(&args.files, &args.query, None).await?, args.query.now());
    input::warn_of_omitted_namespaces([&old].into_iter().chain(&new).chain(fleet.clusters.iter().flatten()));
    let placements = index(&fleet, args.rules.watch_bindings);

    let mut report = Preview { cluster: &old.key.name, ..Preview::default() };
    let update = match &new {
        Some(new) => Update::between((&old).into(), new.into(), args.rules.leaving, now),
        None => Some(Update::gone()),
    };
    if let Some(Update { reasons, scope }) = &update {
        report.reasons = reasons;
        report.placements = placements.woken(*scope, args.rules.wake);
        report.clauses =
            report.placements.iter().map(|&name| (name, placements.clauses(name, *scope))).collect();
        report.upstream_count = placements.upstream_count(*scope);
    }
    report.changes = WhatIf::new(&fleet, &old, new.as_ref(), now).changes(&report.placements);

    if args.query.output != Output::Table {
        return args.query.output.print(&report, Preview::table);
    }
    let mut text = format!("{}\n", escape(&report.summary(fleet.placements.len())));
    if !report.placements.is_empty() {
        text += &report.table().render()?;
    }
    if !report.changes.is_empty() {
        text = format!("{text}\n{}", changes::table(&report.changes).render()?);
    }
    print(&text)
}

/// The placements as a running watcher would hold them.
fn index(fleet: &Fleet, watch_bindings: bool) -> Placements {
    let mut placements = Placements::default();
    for object in &fleet.placements {
        let name = Name::from(&object.key);
        placements.set(&name, object.clone());
        if watch_bindings && let Ok(placement) = &object.view {
            placements.set_mismatched(
                &name,
                mismatch(placement, &fleet.related.follow(&object.key, placement).bound).is_some(),
            );
        }
    }
    placements
}

impl Preview<'_> {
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
            Self::Bindings => "its bindings and its status disagree",
            Self::Unreadable => "it cannot be judged",
        }
    }
}
