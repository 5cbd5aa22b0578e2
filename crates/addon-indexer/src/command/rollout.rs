//! `rollout ADDON`: how its configs are going out, once or until the end, or how an edit would go out.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use hubside_core::{
    cache::Watch,
    cli::{self, Output, Table, escape, format_duration},
    client::Filter,
    label,
    manifest::{self, Document},
    object::{Key, Object},
    ocm::{self, Decision},
    source::{self, Source},
};
use k8s_openapi::jiff::Timestamp;

use crate::{
    PROGRAM,
    api::{Addon, AddonStatus, Installation, Placement},
    cli::RolloutArgs,
    command::instances::Instances,
    index::fleet::Stores,
    rollout::report::{self, Phase, PlacementReport, RolloutReport, waves::Wave},
};

const POLL_EVERY: Duration = Duration::from_secs(2);
/// `--watch` sits out a hub that is away for this long.
const LONGEST_OUTAGE: Duration = Duration::from_mins(2);

pub(crate) async fn run(args: &RolloutArgs) -> anyhow::Result<()> {
    if args.watch {
        ensure!(args.filename.is_empty(), "--watch follows the hub, and cannot preview a file");
        return watch(args).await;
    }
    let report = if args.filename.is_empty() {
        let hub = connect(args).await?;
        report(&read(&hub, args).await?, &Instances::find(&hub, &args.overrides).await, args, false)?
    } else {
        preview(args).await?
    };
    print(&report, args.output)
}

async fn connect(args: &RolloutArgs) -> anyhow::Result<Source> {
    args.kubeconfig.connect(PROGRAM).await.map(Source::Hub)
}

/// One add-on and its installations, and all placements and decisions.
async fn read(source: &Source, args: &RolloutArgs) -> anyhow::Result<Stores> {
    let mut stores = Stores::default();
    // What is no object's name must not reach a selector.
    if label::is_domain(&args.addon) {
        let named = Filter { fields: format!("metadata.name={}", args.addon), ..Filter::default() };
        stores.addons.extend(source.list(&Watch::of::<Addon>().filter(named.clone())).await?);
        stores.installations.extend(source.list(&Watch::of::<Installation>().filter(named)).await?);
    }
    stores.placements.extend(source.all().await?);
    stores.decisions.extend(source.all().await?);
    Ok(stores)
}

fn report(
    stores: &Stores,
    instances: &Instances,
    args: &RolloutArgs,
    with_waves: bool,
) -> anyhow::Result<RolloutReport> {
    Ok(report::of_objects(&stores.fleet(&instances.settings), &args.addon, Timestamp::now(), |snapshot| {
        let mut report = snapshot.report();
        report.waves = with_waves.then(|| snapshot.waves());
        report
    })?)
}

/// The last add-on of that name in the files is the edit. All else comes from the hub, unless the files
/// hold decisions or installations of their own.
async fn preview(args: &RolloutArgs) -> anyhow::Result<RolloutReport> {
    let (mut versions, mut others) = (Vec::new(), Vec::new());
    for document in manifest::read(&args.filename)? {
        let found = source::objects_of::<Addon>(ocm::ADDON, std::slice::from_ref(&document))?;
        match found.into_iter().next() {
            Some(addon) if addon.key.name == args.addon => versions.push(addon),
            Some(_) => {}
            None => others.push(document),
        }
    }
    let mut edited = versions.pop().with_context(|| format!("the files hold no add-on {:?}", args.addon))?;
    let placements = source::objects_of::<Placement>(ocm::PLACEMENT, &others)?;
    let source = if holds_clusters(&others)? { Source::Files(others) } else { connect(args).await? };
    let mut loaded = read(&source, args).await?;

    // Applying an edit leaves the status as it is, and with it the hashes.
    let key = Key::named(args.addon.clone());
    let current = loaded.addons.get(&key).map(AsRef::as_ref).into_iter().chain(&versions).find_map(status);
    if let (Ok(view), Some(status)) = (&mut edited.view, current) {
        view.status = status;
    }
    loaded.addons.delete(&key);
    loaded.addons.apply(edited);
    for placement in placements {
        loaded.placements.delete(&placement.key);
        loaded.placements.apply(placement);
    }
    report(&loaded, &Instances::find(&source, &args.overrides).await, args, true)
}

fn status(addon: &Object<Addon>) -> Option<AddonStatus> {
    addon
        .view
        .as_ref()
        .ok()
        .map(|view| view.status.clone())
        .filter(|status| *status != AddonStatus::default())
}

fn holds_clusters(documents: &[Document]) -> anyhow::Result<bool> {
    Ok(!source::objects_of::<Decision>(ocm::DECISION, documents)?.is_empty()
        || !source::objects_of::<Installation>(ocm::INSTALLATION, documents)?.is_empty())
}

async fn watch(args: &RolloutArgs) -> anyhow::Result<()> {
    let Some(timeout) = args.timeout.filter(|timeout| !timeout.is_zero()) else { return follow(args).await };
    let ended = tokio::time::timeout(timeout, follow(args)).await.ok();
    ended.with_context(|| format!("the rollout has not completed within {}", format_duration(timeout)))?
}

async fn follow(args: &RolloutArgs) -> anyhow::Result<()> {
    let hub = connect(args).await?;
    let instances = Instances::find(&hub, &args.overrides).await;
    let (mut shown, mut answered_at): (Option<RolloutReport>, _) = (None, Instant::now());
    loop {
        match read(&hub, args).await {
            Ok(loaded) => {
                answered_at = Instant::now();
                let report = report(&loaded, &instances, args, false)?;
                if shown.as_ref() != Some(&report) {
                    print_change(&report, shown.as_ref(), args.output)?;
                }
                ensure!(report.state != Phase::Halted, "the rollout of {} has halted", report.addon);
                if report.state == Phase::Completed {
                    return Ok(());
                }
                shown = Some(report);
            }
            Err(error) if shown.is_none() || answered_at.elapsed() > LONGEST_OUTAGE => bail!(error),
            Err(error) => cli::warn(&format!("{error:#}; trying again")),
        }
        tokio::time::sleep(POLL_EVERY).await;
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

fn print(report: &RolloutReport, output: Output) -> anyhow::Result<()> {
    if output != Output::Table {
        return output.print(report, table);
    }
    report.warnings.iter().for_each(|warning| cli::warn(warning));
    let mut parts = vec![table(report).render()?];
    let reason = |row: &PlacementReport| [name(row.placement.as_ref()), row.configs(), row.reason.clone()];
    parts
        .push(Table::new(["PLACEMENT", "CONFIGS", "REASON"], report.placements.iter().map(reason)).render()?);
    if let Some(waves) = report.waves.as_ref().filter(|waves| !waves.is_empty()) {
        let row = |Wave { placement, number, group, clusters }: &Wave| {
            [
                name(placement.as_ref()),
                number.to_string(),
                group.clone().unwrap_or_default(),
                clusters.join(","),
            ]
        };
        parts.push(Table::new(["PLACEMENT", "WAVE", "GROUP", "CLUSTERS"], waves.iter().map(row)).render()?);
    }
    cli::print(&parts.join("\n"))
}

fn table(report: &RolloutReport) -> Table {
    let row = |row: &PlacementReport| {
        let [done, soaking, under_way, timed_out, waiting, absent] =
            row.counts().map(|count| count.to_string());
        let (name, state) = (name(row.placement.as_ref()), row.state.name().to_owned());
        [name, state, done, soaking, under_way, timed_out, waiting, absent]
    };
    Table::new(
        ["PLACEMENT", "STATE", "DONE", "SOAKING", "UNDER-WAY", "TIMED-OUT", "WAITING", "NOT-INSTALLED"],
        report.placements.iter().map(row),
    )
}

fn name(placement: Option<&Key>) -> String {
    placement.map_or_else(|| "(manual)".to_owned(), Key::to_string)
}
