//! `rerun`: starts a cycle for a placement, mends its Works, and reports whether that got it further.

mod snapshot;
mod works;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use hubside_core::{cli::Table, client::Client, object::Key};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::{
    PROGRAM,
    api::{
        Step,
        names::{Name, NameSet, list},
    },
    cli::RerunArgs,
    command::{
        input,
        output::{first_error, warn},
    },
    follow::{Followed, steps::Awaits},
    schedule::{
        cycle::{self, Clusters, Unbind},
        mismatch::mismatch,
    },
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    placement: String,
    /// Whether the snapshot was patched.
    rerun: bool,
    /// What changed, or in a dry run what would.
    gains: Vec<Name>,
    loses: Vec<Name>,
    mended_works: Vec<Key>,
    /// Whether the placement got further.
    further: bool,
    result: String,
    /// Why there was no rerun, or it did not help.
    error: Option<String>,
}

/// A placement as it was before its rerun, and what the cycle should make of it.
struct Plan {
    key: Key,
    bound: BTreeSet<Name>,
    listed: NameSet,
    settled: bool,
    expected: BTreeSet<Name>,
    /// What will abort the cycle.
    problem: Option<String>,
    /// The clusters whose Works were mended, or may need that. They must get past `synchronized`.
    doubtful: BTreeSet<Name>,
}

pub(crate) async fn run(args: &RerunArgs) -> Result<()> {
    let client = args.kubeconfig.connect(PROGRAM).await?;
    let consequence = "it cannot be told what a cycle will change, or whether a cluster is leaving";
    let objects = input::if_allowed(input::list_clusters(&client).await, consequence)?;
    let clusters = Clusters::new(objects.iter().flatten(), objects.is_some());

    let (mut rows, mut pending, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for text in args.placements.iter().filter(|text| seen.insert(*text)) {
        let mut row = Row { placement: text.clone(), ..Row::default() };
        match start(&client, &clusters, args, &mut row).await {
            Ok(plan) => pending.extend(row.rerun.then_some((rows.len(), plan))),
            Err(error) => row.fail(&error),
        }
        rows.push(row);
    }

    let started = Instant::now();
    while !pending.is_empty() {
        sleep(POLL_INTERVAL.min(args.wait)).await;
        let mut unfinished = Vec::new();
        for (index, mut plan) in pending {
            let row = &mut rows[index];
            match observe(&client, &mut plan, objects.is_some(), row).await {
                Ok(Some(_)) if started.elapsed() < args.wait => unfinished.push((index, plan)),
                Ok(Some(missing)) => row.error = Some(format!("{}: {missing}", plan.key)),
                Ok(None) => {}
                Err(error) => row.fail(&error),
            }
        }
        pending = unfinished;
    }

    args.output.print(&rows, |rows| {
        let cells =
            |row: &Row| [row.placement.clone(), list(&row.gains), list(&row.loses), row.result.clone()];
        Table::new(["PLACEMENT", "GAINS", "LOSES", "RESULT"], rows.iter().map(cells))
    })?;
    first_error(rows.into_iter().filter_map(|row| row.error))
}

impl Row {
    fn fail(&mut self, error: &anyhow::Error) {
        self.result = format!("error: {error:#}");
        self.error = Some(format!("{error:#}"));
    }

    fn compare(&mut self, before: &BTreeSet<Name>, after: &BTreeSet<Name>) {
        self.gains = after.difference(before).cloned().collect();
        self.loses = before.difference(after).cloned().collect();
    }
}

/// Patches the snapshot, or in a dry run reports what that would do.
async fn start(client: &Client, clusters: &Clusters<'_>, args: &RerunArgs, row: &mut Row) -> Result<Plan> {
    let key = input::placement_key(&row.placement)
        .with_context(|| format!("{:?} is not NAME or NAMESPACE/NAME", row.placement))?;
    let (object, related) = input::with_related(client, &key).await?;
    let followed = related.follow(&object.key, input::view(&object)?);
    let Followed { placement, bound, .. } = &followed;
    ensure!(!placement.deleting, "{key} is being deleted");
    let outcome = cycle::run(placement, clusters, bound, Timestamp::now());
    if let Some((cluster, _)) = outcome.unbound.iter().find(|(_, why)| *why == Unbind::Leaving) {
        ensure!(
            args.force,
            "a cycle of {key} would unbind the leaving cluster {cluster}, which can delete workloads that \
             were meant to stay there; wait until it is gone, or give --force"
        );
    }
    let plan = Plan {
        bound: cycle::names(bound),
        listed: placement.selected.clone(),
        settled: placement.settled,
        expected: outcome.bound_after(bound),
        problem: outcome.problem.map(|problem| problem.to_string()),
        doubtful: BTreeSet::new(),
        key,
    };
    let snapshot = snapshot::respell_generation(client, &plan.key, args.dry_run).await?;
    row.rerun = !args.dry_run;
    if args.dry_run {
        row.compare(&plan.bound, &plan.expected);
        let orphans = works::orphans(client, &followed).await?.into_iter().flatten();
        row.mended_works =
            orphans.filter(|one| plan.expected.contains(&one.cluster)).map(|one| one.key().clone()).collect();
        let patched: Vec<_> = [&snapshot].into_iter().chain(&row.mended_works).map(Key::to_string).collect();
        let problem = plan.problem.as_ref().map(|problem| format!("; first mend {problem}"));
        row.result = format!("dry run: would patch {}{}", list(&patched), problem.unwrap_or_default());
    }
    Ok(plan)
}

/// Mends what can be mended by now, and reports the changes so far. Returns what has yet to happen.
async fn observe(
    client: &Client,
    plan: &mut Plan,
    knows_clusters: bool,
    row: &mut Row,
) -> Result<Option<String>> {
    let (object, related) = input::with_related(client, &plan.key).await?;
    let followed = related.follow(&object.key, input::view(&object)?);
    let (placement, bound) = (followed.placement, cycle::names(&followed.bound));
    row.compare(&plan.bound, &bound);
    if let Some(problem) = &plan.problem {
        return Err(anyhow!("first mend {problem}"));
    }
    let is_mending = mend_works(client, &followed, plan, row).await?;

    let steps = followed.steps();
    let unsynchronized = steps.iter().find(|(cluster, waiting)| match waiting.step {
        _ if waiting.awaits == Awaits::OldWork => true,
        Step::Overridden | Step::Synchronized => plan.doubtful.contains(*cluster),
        _ => false,
    });
    let as_expected = !knows_clusters || bound == plan.expected;
    let is_scheduled = as_expected && placement.settled && mismatch(placement, &followed.bound).is_none();
    let change = [
        (bound != plan.bound, "the bindings changed"),
        (!row.mended_works.is_empty(), "its Works were mended"),
        (placement.selected != plan.listed || !plan.settled, "the status was corrected"),
    ];
    let change = change.into_iter().find_map(|(happened, text)| happened.then_some(text));
    let missing = match unsynchronized {
        _ if !is_scheduled && bound == plan.bound => {
            "nothing has changed yet; is the hub agent running?".to_owned()
        }
        _ if !is_scheduled => "the bindings changed, and the scheduler may not have finished".to_owned(),
        Some((cluster, waiting)) => waiting.describe(cluster),
        None if is_mending => "its Works are being mended".to_owned(),
        None => {
            row.further = change.is_some();
            let next = steps.iter().next().map(|(cluster, waiting)| waiting.describe(cluster));
            row.result = match (change, next) {
                (None, Some(next)) => return Err(anyhow!("a cycle does not help {}: {next}", plan.key)),
                (None, None) => "nothing changed".to_owned(),
                (Some(change), None) => change.to_owned(),
                (Some(change), Some(next)) => format!("{change}; now {next}"),
            };
            return Ok(None);
        }
    };
    row.result.clone_from(&missing);
    Ok(Some(missing))
}

/// Hands each orphaned Work to the live binding on its cluster. Returns whether there was one to hand over.
async fn mend_works(
    client: &Client,
    followed: &Followed<'_>,
    plan: &mut Plan,
    row: &mut Row,
) -> Result<bool> {
    let Some(orphans) = works::orphans(client, followed).await? else {
        plan.doubtful.extend(row.gains.iter().cloned());
        return Ok(false);
    };
    let mut is_mending = false;
    for orphan in orphans {
        let (work, cluster) = (orphan.key(), &orphan.cluster);
        if let Some((binding, _)) = followed.bindings().find(|(_, one)| one.live && one.cluster == *cluster) {
            is_mending = true;
            plan.doubtful.insert(cluster.clone());
            row.mended_works.extend(orphan.adopt(client, binding).await?.then(|| work.clone()));
        } else if !plan.expected.contains(cluster) {
            warn(&format!(
                "the Work {work} has no binding, so its workload stays on {cluster} until you delete it"
            ));
        }
    }
    Ok(is_mending)
}
