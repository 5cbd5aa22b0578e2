//! `handover`: a read-only check to run before an add-on is taken from the stock manager, or before that
//! manager is switched off.

mod keepers;
mod losses;
mod registration;

use anyhow::{Context, ensure};
use hubside_core::{
    cli::{self, Output, Table},
    source::Source,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;

use self::losses::Finding;
use crate::{
    PROGRAM,
    api::STOCK,
    cli::HandoverArgs,
    command::query,
    index::fleet::{Fleet, Stores},
    install::{
        plan::{self, Write},
        reason,
    },
    release, rollout,
    settings::Settings,
};

#[derive(Default, Serialize)]
struct HandoverReport {
    safe: bool,
    /// What an instance would write at once. Most writes do no harm.
    writes: Vec<PlannedWrite>,
    /// Why it is not safe.
    losses: Vec<Finding>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct PlannedWrite {
    /// `None` for the add-on's own status.
    cluster: Option<SmolStr>,
    action: &'static str,
    reason: String,
}

/// Prints the report, and fails unless it is safe.
pub(crate) fn run(args: &HandoverArgs) -> anyhow::Result<()> {
    let mut report = cli::block_on(async {
        let source = args.query.source.open(PROGRAM).await?;
        let (stores, instances) = query::load(&source, &args.query.overrides).await?;
        // A failed export would otherwise pass for a hub with nothing to lose.
        let is_empty = matches!(source, Source::Files(_)) && stores.addons.objects().len() == 0;
        ensure!(!is_empty, "the files hold no add-on, so they cannot show that anything is safe");
        if let Some(addon) = &args.addon {
            return check_addon(&source, stores, addon, &instances.settings[0]).await;
        }
        let losses = losses::without_stock_manager(&stores, &source.all().await?);
        Ok(HandoverReport { losses, ..HandoverReport::default() })
    })?;
    report.safe = report.losses.is_empty();
    let output = args.query.output;
    if output != Output::Table || !(report.safe && report.writes.is_empty()) {
        output.print(&report, |report| table(report, args.addon.as_ref()))?;
    }
    let (safe, not_safe) = match &args.addon {
        Some(_) => ("The hand-over is safe.\n", "the hand-over is not safe"),
        None => (
            "This hub has no template add-on and no token registration, so an instance with \
             --lifecycle addon-manager can replace the stock manager.\n",
            "this hub needs the stock manager",
        ),
    };
    if output == Output::Table {
        report.warnings.iter().for_each(|warning| cli::warn(warning));
        cli::print(if report.safe { safe } else { "" })?;
    }
    ensure!(report.safe, not_safe);
    Ok(())
}

async fn check_addon(
    source: &Source,
    mut stores: Stores,
    name: &SmolStr,
    settings: &Settings,
) -> anyhow::Result<HandoverReport> {
    if settings.rollout {
        query::load_works(&mut stores, source, name).await?;
    }
    let addon = stores.addons.objects().find(|addon| addon.key.name == *name);
    let addon = addon.with_context(|| format!("there is no add-on {name:?}"))?;
    let view =
        addon.view.as_ref().map_err(|cause| anyhow::anyhow!("the add-on {name} is unreadable: {cause}"))?;
    let mut report = HandoverReport::default();
    let obstacle = if addon.deleting {
        Some("the add-on is being deleted")
    } else if view.is_self_managed() {
        Some("the add-on's own manager installs it, and would go on doing so")
    } else if settings.replaces_stock() {
        Some("the stock manager does not let go of an add-on with this lifecycle")
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        report.losses.push(Finding::new(name, None, obstacle));
        return Ok(report);
    }

    // The add-on's present lifecycle stands in for the new one, so that it is planned as ours.
    let as_ours =
        [Settings { lifecycle: view.lifecycle.clone().unwrap_or_else(|| STOCK.into()), ..settings.clone() }];
    let fleet = stores.fleet(&as_ours);
    plan_installations(&fleet, name, &mut report);

    if settings.rollout {
        let writes = rollout::pending_writes(&fleet, name, Timestamp::now()).into_iter();
        report.writes.extend(writes.map(|write| PlannedWrite {
            cluster: write.cluster,
            action: write.action,
            reason: write.reason,
        }));
    } else {
        report.losses.extend(losses::without_rollout(&fleet, name));
        report.warnings.push(
            "with --rollout=false, nothing updates the Configured and Progressing conditions of its installations".into(),
        );
    }
    let ocm = release::detect(source).await?;
    report.losses.extend(losses::of_version(ocm, &fleet, name));
    if ocm.may_sync_annotations() {
        let is_guarded = keepers::keep_settings(source, &settings.lifecycle).await?;
        report.losses.extend(losses::to_annotation_sync(&fleet, name, is_guarded));
    }
    if !settings.manages(view) {
        report.warnings.extend(keepers::of_lifecycle(source, name).await?.iter().map(|manager| {
            format!("{manager} owns the lifecycle annotation, and may set it back: change it there")
        }));
    }
    report.losses.extend(losses::of_unreadable(fleet.installations_of(name)));
    report.losses.extend(losses::of_placements(&fleet, name, view));
    Ok(report)
}

fn plan_installations(fleet: &Fleet, addon: &SmolStr, report: &mut HandoverReport) {
    for cluster in fleet.clusters_concerned_with(addon) {
        let pair = plan::pair(addon, &cluster);
        let plan = plan::decide(fleet, &pair, &[]);
        let (action, reason) = match &plan.write {
            _ if plan.removal.is_some() => ("delete", reason::of_presence(fleet, &pair)),
            Some(Write::Create(_)) => ("create", reason::of_presence(fleet, &pair)),
            Some(Write::Update(update)) => ("update", reason::of_update(update)),
            None => continue,
        };
        report.losses.extend(losses::of_plan(fleet, &pair, &plan));
        report.writes.push(PlannedWrite { cluster: Some(cluster), action, reason });
    }
}

fn table(report: &HandoverReport, addon: Option<&SmolStr>) -> Table {
    let text = |name: Option<&SmolStr>| name.map(SmolStr::to_string).unwrap_or_default();
    let writes = report.writes.iter().map(|write| {
        [text(addon), text(write.cluster.as_ref()), write.action.to_owned(), write.reason.clone()]
    });
    let losses = report.losses.iter().map(|loss| {
        [loss.addon.to_string(), text(loss.cluster.as_ref()), "LOSS".to_owned(), loss.reason.clone()]
    });
    Table::new(["ADDON", "CLUSTER", "EFFECT", "REASON"], writes.chain(losses))
}
