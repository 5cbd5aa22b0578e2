//! The `reinterpret` command: makes Karmada ask again for the objects that `diff` lists.
//!
//! It writes to bindings and Works only. Karmada takes a write to a template for a user's change, which wakes a
//! Lazy policy and can move the workload.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use hubside_core::{
    cli::{self, Table, print, warn},
    client::{Client, Filter, Patch},
    object::{Key, Kind, Object, View},
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::diff::{Diff, Finding};
use crate::{
    api::operation::Operation::{
        self, InterpretComponent, InterpretHealth, InterpretReplica, InterpretStatus, Retain,
    },
    cli::ReinterpretArgs,
    registration::{binding::Binding, definitions::Whole, registered::Metadata, unless_gone},
};

/// Put on a member's copy, so that it changes and its status is read again. A label starts no rollout.
const MARK: &str = "hubside.io/reinterpreted";
/// The time for Karmada to rebuild the Works of a changed binding, which would undo a change of ours to them.
const REBUILD: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;
const PROGRESS_STEP: usize = 50;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Work {
    spec: WorkSpec,
}

impl View for Work {
    const KIND: Kind = Kind {
        group: "work.karmada.io",
        version: "v1alpha1",
        name: "Work",
        plural: "works",
        namespaced: true,
    };
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkSpec {
    suspend_dispatching: Option<bool>,
    workload: Workload,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Workload {
    manifests: Vec<Manifest>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
}

/// One object, and the operations to have Karmada ask again.
struct Target<'a> {
    finding: &'a Finding,
    operations: Vec<Operation>,
}

impl Target<'_> {
    fn has(&self, operations: &[Operation]) -> bool {
        self.operations.iter().any(|operation| operations.contains(operation))
    }

    fn touches_works(&self) -> bool {
        self.has(&[Retain, InterpretStatus, InterpretHealth])
    }

    fn touches_binding(&self) -> bool {
        self.operations
            .iter()
            .any(|operation| !matches!(operation, Retain | InterpretStatus | InterpretHealth))
    }

    fn row(&self) -> [String; 4] {
        let written = [("binding", self.touches_binding()), ("Works", self.touches_works())];
        let written: Vec<_> =
            written.into_iter().filter_map(|(name, is_written)| is_written.then_some(name)).collect();
        let operations: Vec<_> = self.operations.iter().map(|operation| operation.name()).collect();
        [self.finding.kind.clone(), self.finding.object.to_string(), operations.join(","), written.join(",")]
    }
}

pub(crate) fn run(args: &ReinterpretArgs) -> Result<()> {
    cli::block_on(async {
        let mut diff = Diff::run(&args.survey, &[]).await?;
        let findings = std::mem::take(&mut diff.report.differences);
        let targets = targets(&diff, &findings);
        if targets.is_empty() {
            cli::note(&format!("nothing to reinterpret among {} objects", diff.report.compared));
            return diff.ensure_complete();
        }
        print(
            &Table::new(["KIND", "OBJECT", "ASKS AGAIN", "WRITES"], targets.iter().map(Target::row))
                .render()?,
        )?;
        if args.dry_run {
            return diff.ensure_complete();
        }
        ensure!(args.yes || confirm(targets.len())?, "nothing was changed. --yes skips the question");

        let mut failures = 0;
        let mut note = |done: usize, what: &str, target: &Target<'_>, outcome: Result<()>| {
            if let Err(error) = outcome {
                warn(&format!("{} {}: {error:#}", target.finding.kind, target.finding.object));
                failures += 1;
            }
            if (done + 1).is_multiple_of(PROGRESS_STEP) || done + 1 == targets.len() {
                cli::note(&format!("{what}: {} of {} objects", done + 1, targets.len()));
            }
        };
        for (done, target) in targets.iter().enumerate() {
            note(done, "bindings", target, touch_binding(&mut diff, target).await);
        }
        tokio::time::sleep(REBUILD).await;
        for (done, target) in targets.iter().enumerate() {
            note(done, "Works", target, touch_works(&diff.client, target).await);
        }
        ensure!(failures == 0, "{failures} writes failed: see the warnings");
        cli::note("Karmada is asking again. `diff` shows what is left");
        diff.ensure_complete()
    })
}

/// Leaves out, with a warning, what the webhook would not answer as we just did.
fn targets<'a>(diff: &Diff, findings: &'a [Finding]) -> Vec<Target<'a>> {
    let (mut targets, mut skipped) = (BTreeMap::<_, Target<'_>>::new(), BTreeMap::<_, usize>::new());
    for finding in findings {
        let obstacle =
            if finding.field == "error" { Some("its answer fails") } else { diff.obstacle(&finding.pair()) };
        if let Some(obstacle) = obstacle {
            *skipped.entry((finding.pair(), obstacle)).or_default() += 1;
            continue;
        }
        let key = (finding.pair().kind(), &finding.object);
        let target = targets.entry(key).or_insert_with(|| Target { finding, operations: Vec::new() });
        if !target.has(&[finding.operation]) {
            target.operations.push(finding.operation);
        }
    }
    for ((pair, obstacle), count) in skipped {
        warn(&format!("{count} differences in {pair} are left, because {obstacle}"));
    }
    targets.into_values().collect()
}

fn confirm(objects: usize) -> Result<bool> {
    cli::confirm(&format!("Reinterpret {objects} object{}?", if objects == 1 { "" } else { "s" }))
}

async fn read_binding(client: &Client, target: &Target<'_>) -> Result<Option<Object<Binding>>> {
    let place = &target.finding.place;
    Ok(client
        .get_as(place.binding_kind, &place.binding)
        .await?
        .filter(|binding: &Object<Binding>| !binding.deleting))
}

/// Any change of the version that a binding notes makes Karmada revise, aggregate and look for dependencies again.
/// Nothing makes it count replicas again, so that answer is written for it.
async fn touch_binding(diff: &mut Diff, target: &Target<'_>) -> Result<()> {
    if !target.touches_binding() {
        return Ok(());
    }
    for _ in 0..ATTEMPTS {
        let Some(binding) = read_binding(&diff.client, target).await? else { return Ok(()) };
        let spec = &binding.view.as_ref().map_err(|cause| anyhow::anyhow!("{cause}"))?.spec;
        let set =
            |path: &str, value: Value| json!({"op": "add", "path": format!("/spec/{path}"), "value": value});
        let noted = &spec.resource.revision;
        let respelled = noted.strip_prefix('0').map_or_else(|| format!("0{noted}"), str::to_owned);
        let mut steps = vec![set("resource/resourceVersion", respelled.into())];
        for operation in
            [InterpretReplica, InterpretComponent].into_iter().filter(|operation| target.has(&[*operation]))
        {
            // Read after the binding, so that an edit in between fails the precondition or is included.
            let template = diff
                .client
                .get_as::<Whole>(target.finding.place.template_kind, &target.finding.object)
                .await?;
            let Some(Object { view: Ok(Whole(template)), .. }) = template else { return Ok(()) };
            for (label, mut answer) in diff.answer(operation, &template)? {
                let namespace = spec
                    .replica_requirements
                    .get("namespace")
                    .filter(|_| label == "requires" && answer.is_object());
                if let Some(namespace) = namespace {
                    answer["namespace"] = namespace.clone();
                }
                let field = match label {
                    "replica" => "replicas",
                    "requires" => "replicaRequirements",
                    other => other,
                };
                steps.push(set(field, answer));
            }
        }
        match diff.client.patch(target.finding.place.binding_kind, &Patch::json(&binding, steps)).await {
            Err(error) if error.is_conflict() => {}
            written => return Ok(unless_gone(written)?),
        }
    }
    bail!("its binding keeps changing")
}

async fn touch_works(client: &Client, target: &Target<'_>) -> Result<()> {
    if !target.touches_works() {
        return Ok(());
    }
    let Some(Object { view: Ok(binding), .. }) = read_binding(client, target).await? else { return Ok(()) };
    let label = format!("{}.karmada.io/permanent-id", target.finding.place.binding_kind.name.to_lowercase());
    let id = binding
        .metadata
        .labels
        .get(label.as_str())
        .with_context(|| format!("its binding lacks the label {label}"))?;
    let items = binding
        .status
        .aggregated_status
        .as_deref()
        .map(|items| serde_json::from_str::<Vec<Value>>(items.get()));
    for item in items.transpose()?.unwrap_or_default() {
        let namespace = format!("karmada-es-{}", item["clusterName"].as_str().unwrap_or_default());
        let filter = Filter { namespace, labels: format!("{label}={id}"), ..Filter::default() };
        for work in client.list::<Work>(&filter).await?.objects {
            touch_work(client, &work.key, target.has(&[InterpretStatus, InterpretHealth])).await?;
        }
    }
    Ok(())
}

/// Any change of its spec makes Karmada apply a Work again. Only a change of the member's object, which
/// `changes_member` causes, makes it read the status and the health again.
async fn touch_work(client: &Client, key: &Key, changes_member: bool) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let Some(work) = client.get::<Work>(key).await?.filter(|work| !work.deleting) else { return Ok(()) };
        let Ok(Work { spec }) = &work.view else { return Ok(()) };
        let step = match (spec.suspend_dispatching, spec.workload.manifests.first()) {
            (Some(true), _) => {
                warn(&format!("the Work {key} is suspended, and stays so"));
                return Ok(());
            }
            (_, Some(manifest)) if changes_member => {
                let mut labels = manifest.metadata.labels.clone();
                labels.insert(MARK.into(), Timestamp::now().as_millisecond().to_string());
                json!({"op": "add", "path": "/spec/workload/manifests/0/metadata/labels", "value": labels})
            }
            (Some(false), _) => json!({"op": "remove", "path": "/spec/suspendDispatching"}),
            (None, _) => json!({"op": "add", "path": "/spec/suspendDispatching", "value": false}),
        };
        match client.patch(Work::KIND, &Patch::json(&work, vec![step])).await {
            Err(error) if error.is_conflict() => {}
            written => return Ok(unless_gone(written)?),
        }
    }
    bail!("the Work {key} keeps changing")
}
