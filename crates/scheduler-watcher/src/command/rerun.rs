//! `rerun`: makes an unmodified hub agent run a cycle for a placement.
//!
//! KubeFleet has no API for that. But its scheduler reruns a placement when the text of the generation
//! annotation on its latest policy snapshot changes, while its placement controller compares the number.
//! So respelling `7` as `07` starts one cycle, and is not reverted.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use hubside_core::{
    cli::Table,
    client::{Client, Patch},
    object::{Key, Object},
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    PROGRAM,
    api::{
        Kinds, Placement,
        binding::GENERATION_ANNOTATION,
        names::{Name, NameSet},
    },
    cli::RerunArgs,
    command::{
        bindings::{Bindings, latest_snapshots},
        input,
        output::list,
    },
    schedule::{
        cycle::{self, Bound, Clusters, Unbind},
        stuck::mismatch,
    },
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The scheduler writes the snapshot's status, which can make a patch conflict.
const PATCH_ATTEMPTS: usize = 5;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    placement: String,
    /// Whether the snapshot was patched.
    rerun: bool,
    /// What changed, or in a dry run what would.
    gains: Vec<Name>,
    loses: Vec<Name>,
    result: String,
    /// Why there was no rerun, or no report of it.
    error: Option<String>,
}

/// A placement as it was before its rerun, and what the cycle should make of it.
struct Plan {
    key: Key,
    bound: BTreeSet<Name>,
    listed: NameSet,
    expected: BTreeSet<Name>,
    /// What will abort the cycle.
    problem: Option<String>,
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
        for (index, plan) in pending {
            match observe(&client, &plan, &mut rows[index]).await {
                Ok(false) if started.elapsed() < args.wait => unfinished.push((index, plan)),
                Ok(_) => {}
                Err(error) => rows[index].fail(&error),
            }
        }
        pending = unfinished;
    }

    args.output.print(&rows, |rows| {
        let cells =
            |row: &Row| [row.placement.clone(), list(&row.gains), list(&row.loses), row.result.clone()];
        Table::new(["PLACEMENT", "GAINS", "LOSES", "RESULT"], rows.iter().map(cells))
    })?;
    let mut errors = rows.iter().filter_map(|row| row.error.as_ref());
    match (errors.next(), errors.count()) {
        (None, _) => Ok(()),
        (Some(first), 0) => bail!("{first}"),
        (Some(first), more) => bail!("{first}; and {more} more failed"),
    }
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
    let (object, bound) = read(client, &key).await?;
    let placement = input::view(&object)?;
    ensure!(!placement.deleting, "{key} is being deleted");
    let outcome = cycle::run(placement, clusters, &bound, Timestamp::now());
    if let Some((cluster, _)) = outcome.unbound.iter().find(|(_, why)| *why == Unbind::Leaving) {
        ensure!(
            args.force,
            "a cycle of {key} would unbind the leaving cluster {cluster}, which can delete workloads that \
             were meant to stay there; wait until it is gone, or give --force"
        );
    }
    let plan = Plan {
        bound: cycle::names(&bound),
        listed: placement.selected.clone(),
        expected: outcome.bound_after(&bound),
        problem: outcome.problem.map(|problem| problem.to_string()),
        key,
    };
    let snapshot = respell_generation(client, &plan.key, args.dry_run).await?;
    row.rerun = !args.dry_run;
    if args.dry_run {
        row.compare(&plan.bound, &plan.expected);
        let problem = plan.problem.as_ref().map(|problem| format!("; first mend {problem}"));
        row.result = format!("dry run: would patch {snapshot}{}", problem.unwrap_or_default());
    }
    Ok(plan)
}

/// Returns the name of the snapshot.
async fn respell_generation(client: &Client, placement: &Key, dry_run: bool) -> Result<Key> {
    let kinds = Kinds::of(placement);
    for _ in 0..PATCH_ATTEMPTS {
        let snapshots = latest_snapshots(client, kinds, Some(placement)).await?;
        let [snapshot] = &*snapshots else {
            bail!("{placement} must have one latest policy snapshot, and has {}", snapshots.len());
        };
        let key = snapshot.key.clone();
        let respelled = input::view(snapshot)?.generation.as_deref().and_then(respell);
        let respelled =
            respelled.with_context(|| format!("{key} has no number in {GENERATION_ANNOTATION}"))?;
        if dry_run {
            return Ok(key);
        }
        let patch =
            Patch::merge(snapshot, json!({"metadata": {"annotations": {GENERATION_ANNOTATION: respelled}}}));
        match client.patch(kinds.snapshot, &patch).await {
            Err(error) if error.is_conflict() => {}
            written => return written.with_context(|| format!("patching {key}")).map(|_| key),
        }
    }
    bail!("the policy snapshot of {placement} changed during each of {PATCH_ATTEMPTS} attempts")
}

/// The same number in other text.
fn respell(generation: &str) -> Option<String> {
    let plain = generation.parse::<u64>().ok()?.to_string();
    Some(if plain == generation { format!("0{plain}") } else { plain })
}

/// Reports what has changed so far, and returns whether that is all that the cycle should change.
async fn observe(client: &Client, plan: &Plan, row: &mut Row) -> Result<bool> {
    let (object, bound) = read(client, &plan.key).await?;
    let (placement, now_bound) = (input::view(&object)?, cycle::names(&bound));
    row.compare(&plan.bound, &now_bound);
    let finished =
        now_bound == plan.expected && (plan.problem.is_some() || mismatch(placement, &bound).is_none());
    row.result = match (&plan.problem, finished) {
        (Some(problem), _) => format!("first mend {problem}"),
        (None, true) if now_bound != plan.bound => "the bindings changed".to_owned(),
        (None, true) if placement.selected != plan.listed => "the status was corrected".to_owned(),
        (None, true) => "nothing changed".to_owned(),
        (None, false) if now_bound == plan.bound => {
            "nothing has changed yet; is the hub agent running?".to_owned()
        }
        (None, false) => "the bindings changed, and the scheduler may not have finished".to_owned(),
    };
    Ok(finished)
}

async fn read(client: &Client, key: &Key) -> Result<(Object<Placement>, Vec<Bound>)> {
    let found = input::get_placement(client, key).await?;
    let object = found.with_context(|| format!("the hub has no {} {key}", Kinds::of(key).placement.name))?;
    let bound = Bindings::of_placement(client, key).await?.of(key, input::view(&object)?);
    Ok((object, bound))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn respelling_keeps_the_number_and_never_grows() {
        let cases = [
            ("1", Some("01")),
            ("01", Some("1")),
            ("007", Some("7")),
            ("0", Some("00")),
            ("+3", Some("3")),
            ("", None),
            ("x", None),
            ("-1", None),
        ];
        for (text, want) in cases {
            assert_eq!(respell(text).as_deref(), want, "{text}");
        }
    }
}
