//! `rollout ADDON`: how its configs are going out, once or until the end, or how an edit would go out.

mod watch;

use anyhow::{Context, ensure};
use hubside_core::{
    cache::Watch,
    cli::{self, Output, Table},
    client::Filter,
    label,
    manifest::{self, Document},
    object::{Key, Object, View},
    ocm::{self, Decision, lease},
    source::{self, Source},
};
use k8s_openapi::jiff::Timestamp;

use crate::{
    PROGRAM,
    api::{Addon, AddonStatus, Installation, Placement},
    cli::RolloutArgs,
    command::{instances::Instances, query},
    index::fleet::{Fleet, Stores},
    rollout::report::{self, PlacementReport, RolloutReport, waves::Wave},
};

pub(crate) async fn run(args: &RolloutArgs) -> anyhow::Result<()> {
    if args.watch {
        ensure!(args.filename.is_empty(), "--watch follows the hub, and cannot preview a file");
        return watch::run(args).await;
    }
    let report = if args.filename.is_empty() {
        let hub = connect(args).await?;
        let instances = Instances::find(&hub, &args.overrides).await;
        report(&read(&hub, &args.addon).await?.fleet(&instances.settings), args, false)?
    } else {
        preview(args).await?
    };
    print(&report, args.output)
}

async fn connect(args: &RolloutArgs) -> anyhow::Result<Source> {
    args.kubeconfig.connect(PROGRAM).await.map(Source::Hub)
}

/// The objects of this name.
pub(super) fn named<V: View>(name: &str) -> Watch {
    Watch::of::<V>().filter(Filter { fields: format!("metadata.name={name}"), ..Filter::default() })
}

/// One add-on with its installations and works, and all placements, decisions, clusters and heartbeats.
pub(super) async fn read(source: &Source, addon: &str) -> anyhow::Result<Stores> {
    // What is no object's name must not reach a selector.
    ensure!(label::is_domain(addon), "there is no add-on {addon:?}");
    let mut stores = Stores::default();
    stores.addons.extend(source.list(&named::<Addon>(addon)).await?);
    stores.installations.extend(source.list(&named::<Installation>(addon)).await?);
    stores.placements.extend(source.all().await?);
    stores.decisions.extend(source.all().await?);
    stores.clusters.extend(source.all().await?);
    // Works may hold Secrets, so not every user may list them.
    if let Err(error) = query::load_works(&mut stores, source, addon).await {
        cli::warn(&format!("an edit in place will not be noticed: {error:#}"));
    }
    match source.list(&lease::watch()).await {
        Ok(leases) => stores.leases.extend(leases),
        Err(error) => cli::warn(&format!("a silent cluster may be shown as done: {error:#}")),
    }
    Ok(stores)
}

fn report(fleet: &Fleet, args: &RolloutArgs, with_waves: bool) -> anyhow::Result<RolloutReport> {
    Ok(report::of_objects(fleet, &args.addon, Timestamp::now(), |snapshot| {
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
    let mut loaded = read(&source, &args.addon).await?;

    // Applying an edit leaves the status as it is, and with it the hashes.
    let key = Key::named(args.addon.clone());
    let current = loaded.addons.get(&key).map(AsRef::as_ref).into_iter().chain(&versions).find_map(status);
    if let (Ok(view), Some(status)) = (&mut edited.view, current) {
        view.status = status;
    }
    // Nor does it take off a pause or the record.
    if let (Ok(view), Some(Ok(live))) = (&mut edited.view, loaded.addons.get(&key).map(|live| &live.view)) {
        view.steering.is_paused |= live.steering.is_paused;
        view.steering.record.clone_from(&live.steering.record);
    }
    loaded.addons.delete(&key);
    loaded.addons.apply(edited);
    for placement in placements {
        loaded.placements.delete(&placement.key);
        loaded.placements.apply(placement);
    }
    let instances = Instances::find(&source, &args.overrides).await;
    report(&loaded.fleet(&instances.settings), args, true)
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
        let [done, soaking, under_way, timed_out, waiting, absent, offline, skipped] =
            row.counts().map(|count| count.to_string());
        let (name, state) = (name(row.placement.as_ref()), row.state.name().to_owned());
        [name, state, done, soaking, under_way, timed_out, waiting, absent, offline, skipped]
    };
    Table::new(
        [
            "PLACEMENT",
            "STATE",
            "DONE",
            "SOAKING",
            "UNDER-WAY",
            "TIMED-OUT",
            "WAITING",
            "NOT-INSTALLED",
            "OFFLINE",
            "SKIPPED",
        ],
        report.placements.iter().map(row),
    )
}

fn name(placement: Option<&Key>) -> String {
    placement.map_or_else(|| "(manual)".to_owned(), Key::to_string)
}
