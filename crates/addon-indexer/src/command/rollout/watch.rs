//! `rollout --watch`: follows the hub until the rollout ends.

use std::{
    borrow::Cow,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use hubside_core::{
    admin::Readiness,
    cache::{Cache, Watch},
    cli::{self, Output, escape, format_duration},
    client::Client,
    object::View,
    ocm::{Decision, lease},
    source::Source,
};
use tokio::{task::JoinSet, time::sleep};

use super::{name, named, read, report, table};
use crate::{
    PROGRAM,
    api::{ADDON_LABEL, Addon, Cluster, Installation, Placement, Work},
    cli::RolloutArgs,
    command::instances::Instances,
    index::fleet::{Fleet, Stores},
    rollout::report::{Phase, RolloutReport},
};

/// How often the caches are read. Deadlines run out with no event.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A watch does not say that the hub is away, so the add-on alone is asked for this often.
const PROBE_EVERY: Duration = Duration::from_secs(30);
/// It sits out a hub that is away for this long.
const LONGEST_OUTAGE: Duration = Duration::from_mins(2);

pub(super) async fn run(args: &RolloutArgs) -> anyhow::Result<()> {
    let Some(timeout) = args.timeout.filter(|timeout| !timeout.is_zero()) else { return follow(args).await };
    let ended = tokio::time::timeout(timeout, follow(args)).await.ok();
    ended.with_context(|| format!("the rollout has not completed within {}", format_duration(timeout)))?
}

async fn follow(args: &RolloutArgs) -> anyhow::Result<()> {
    let client = args.kubeconfig.connect(PROGRAM).await?;
    let hub = Source::Hub(client.clone());
    let instances = Instances::find(&hub, &args.overrides).await;
    // A cache would retry for ever, where a plain read names a wrong name or a missing permission.
    let first = report(&read(&hub, &args.addon).await?.fleet(&instances.settings), args, false)?;
    if show(&first, None, args.output)? {
        return Ok(());
    }
    tokio::select! {
        ended = watch(client, &instances, first, args) => ended,
        error = outage(&hub, &args.addon) => Err(error),
    }
}

async fn watch(
    client: Client,
    instances: &Instances,
    mut shown: RolloutReport,
    args: &RolloutArgs,
) -> anyhow::Result<()> {
    let (empty, addon) = (Stores::default(), &args.addon);
    let mut followers = Followers { client, listed: Readiness::default(), tasks: JoinSet::new() };
    let addons = followers.start(Cache::new(named::<Addon>(addon), empty.addons));
    let installations = followers.start(Cache::new(named::<Installation>(addon), empty.installations));
    let placements = followers.start(Cache::new(Watch::of::<Placement>(), empty.placements));
    let decisions = followers.start(Cache::new(Watch::of::<Decision>(), empty.decisions));
    let clusters = followers.start(Cache::new(Watch::of::<Cluster>(), empty.clusters));
    let leases = followers.start(Cache::new(lease::watch().if_allowed(), empty.leases));
    let mut works = Cache::new(Work::watch(format!("{ADDON_LABEL}={addon}")).if_allowed(), empty.works);
    if hubside_core::label::is_value(addon) {
        works = followers.start(works);
    }
    followers.listed.ready().await;
    loop {
        let latest = report(
            &Fleet {
                addons: &addons.read(),
                installations: &installations.read(),
                placements: &placements.read(),
                decisions: &decisions.read(),
                clusters: &clusters.read(),
                works: &works.read(),
                leases: &leases.read(),
                selections: Cow::default(),
                instances: &instances.settings,
                hub: &empty.hub,
            },
            args,
            false,
        )?;
        if show(&latest, Some(&shown), args.output)? {
            return Ok(());
        }
        shown = latest;
        sleep(LOOK_EVERY).await;
    }
}

/// The tasks that keep the caches filled. They end when this is dropped.
struct Followers {
    client: Client,
    listed: Readiness,
    tasks: JoinSet<anyhow::Result<()>>,
}

impl Followers {
    fn start<V: View>(&mut self, cache: Cache<V>) -> Cache<V> {
        self.tasks.spawn(cache.follow(self.client.clone(), self.listed.require(V::KIND.plural), |_| ()));
        cache
    }
}

/// Returns once the hub has been away for too long.
async fn outage(hub: &Source, addon: &str) -> anyhow::Error {
    let mut answered_at = Instant::now();
    loop {
        sleep(PROBE_EVERY).await;
        match hub.list::<Addon>(&named::<Addon>(addon)).await {
            Ok(_) => answered_at = Instant::now(),
            Err(error) if answered_at.elapsed() > LONGEST_OUTAGE => return error,
            Err(error) => cli::warn(&format!("{error:#}; trying again")),
        }
    }
}

/// Prints what has changed, and returns whether the rollout has completed. A halt and an undo are errors.
fn show(report: &RolloutReport, before: Option<&RolloutReport>, output: Output) -> anyhow::Result<bool> {
    if before != Some(report) {
        print_change(report, before, output)?;
    }
    match report.state {
        Phase::Halted => bail!("the rollout of {} has halted", report.addon),
        Phase::Undone => bail!("the rollout of {} was undone", report.addon),
        state => Ok(state == Phase::Completed),
    }
}

/// A line for each placement that has moved, or the whole report as one line of JSON or a YAML document.
fn print_change(
    report: &RolloutReport,
    before: Option<&RolloutReport>,
    output: Output,
) -> anyhow::Result<()> {
    match output {
        Output::Json => return cli::print(&(serde_json::to_string(report)? + "\n")),
        Output::Yaml => return cli::print("---\n").and_then(|()| output.print(report, table)),
        Output::Table => {}
    }
    let warnings = report.warnings.iter().filter(|new| before.is_none_or(|old| !old.warnings.contains(new)));
    warnings.for_each(|warning| cli::warn(warning));
    if report.placements.is_empty() {
        cli::print("the add-on lists no placement\n")?;
    }
    for moved in report.placements.iter().filter(|new| before.is_none_or(|old| !old.placements.contains(new)))
    {
        let (counts, state) = (moved.counts(), moved.state.name());
        let (name, total) = (name(moved.placement.as_ref()), counts.iter().sum::<usize>());
        let line = format!("{name}: {state}, {} of {total} done: {}", counts[0], moved.reason);
        cli::print(&format!("{}\n", escape(&line)))?;
    }
    Ok(())
}
