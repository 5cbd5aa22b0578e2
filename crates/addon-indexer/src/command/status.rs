//! `status`: one line for each add-on.

use std::collections::BTreeMap;

use hubside_core::{
    cli::{self, Output, Table},
    object::Object,
    source::Source,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    PROGRAM,
    api::{Addon, removal::Hold},
    cli::QueryArgs,
    command::{instances::Instances, query},
    install::plan::PairState,
    query::Query,
    rollout::report::{self, RolloutReport},
};

#[derive(Serialize)]
struct AddonLine {
    addon: SmolStr,
    lifecycle: Option<SmolStr>,
    /// `addon-indexer`, `stock`, `self`, `nobody`, or `unknown` if the add-on does not parse.
    manager: &'static str,
    /// The pod that leads, if addon-indexer manages the add-on and a Lease names one.
    leader: Option<String>,
    installations: usize,
    counts: BTreeMap<PairState, usize>,
    hold: Option<Hold>,
    /// `None` if the add-on has no configs.
    rollout: Option<RolloutReport>,
    warnings: Vec<String>,
}

pub(crate) async fn run(args: &QueryArgs) -> anyhow::Result<()> {
    let source = args.source.open(PROGRAM).await?;
    let (stores, instances) = query::load(&source, &args.overrides).await?;
    let fleet = stores.fleet(&instances.settings);
    let query = Query { fleet: &fleet, leader: None };
    // Files seldom hold the Leases.
    let is_live = matches!(source, Source::Hub(_));
    let lines: Vec<_> =
        fleet.addons.objects().map(|addon| line(&query, &instances, is_live, addon)).collect();
    if args.output == Output::Table {
        lines.iter().flat_map(|line| &line.warnings).for_each(|warning| cli::warn(warning));
    }
    args.output.print(&lines, |lines| table(lines))
}

fn line(query: &Query, instances: &Instances, is_live: bool, addon: &Object<Addon>) -> AddonLine {
    let (fleet, name, view) = (query.fleet, &addon.key.name, addon.view.as_ref().ok());
    let (summary, instance) = (query.summary(name), fleet.instance_of(name));
    let manager = match view {
        None => "unknown",
        Some(_) if instance.is_some() => PROGRAM.name,
        Some(view) if view.is_stock_managed() => "stock",
        Some(view) if view.is_self_managed() => "self",
        Some(_) => "nobody",
    };
    let leader = instance.and_then(|settings| instances.leader(&settings.lifecycle));
    // `addon` has the warnings about the other managers' add-ons.
    let mut warnings = if matches!(manager, "stock" | "self") { Vec::new() } else { summary.warnings };
    if is_live && leader.is_none() && (manager == "nobody" || instance.is_some()) {
        warnings.push(format!("{name}: no Lease shows a running instance with its lifecycle"));
    }
    let has_configs = view.is_some_and(Addon::declares_configs);
    AddonLine {
        addon: name.clone(),
        lifecycle: view.and_then(|view| view.lifecycle.clone()),
        manager,
        leader: leader.map(str::to_owned),
        installations: fleet.installations_of(name).count(),
        counts: summary.counts,
        hold: summary.hold,
        rollout: has_configs
            .then(|| report::of_objects(fleet, name, Timestamp::now(), report::whole).ok())
            .flatten(),
        warnings,
    }
}

fn table(lines: &[AddonLine]) -> Table {
    let row = |line: &AddonLine| {
        let count = |state| line.counts.get(&state).map(usize::to_string).unwrap_or_default();
        [
            line.addon.to_string(),
            line.lifecycle.as_deref().unwrap_or_default().to_owned(),
            line.manager.to_owned(),
            line.installations.to_string(),
            count(PairState::Missing),
            count(PairState::Unwanted),
            line.hold.as_ref().map(hold_cell).unwrap_or_default(),
            line.rollout.as_ref().map(rollout_cell).unwrap_or_default(),
        ]
    };
    Table::new(
        ["ADDON", "LIFECYCLE", "MANAGER", "INSTALLATIONS", "MISSING", "UNWANTED", "HOLD", "ROLLOUT"],
        lines.iter().map(row),
    )
}

fn hold_cell(hold: &Hold) -> String {
    let reasons: Vec<_> = hold.causes.iter().map(|cause| format!("{:?}", cause.reason)).collect();
    format!("{} held: {}", hold.removals, reasons.join(", "))
}

fn rollout_cell(report: &RolloutReport) -> String {
    let counts: Vec<_> = report.placements.iter().map(report::PlacementReport::counts).collect();
    let (done, all): (usize, usize) =
        (counts.iter().map(|counts| counts[0]).sum(), counts.iter().flatten().sum());
    format!("{}, {done} of {all} done", report.state.name())
}
