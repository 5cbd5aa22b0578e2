//! Karmada as its users see it. Each story keeps to a namespace of its own.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hubside_e2e::Node;
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{Hub, Mirror, Side, Upstream, time_until, wait};
use hubside_testhub::objects::key;
use hubside_testhub::{Api, Kind, Process, With};
use serde_json::{Value, json};

use crate::LIMIT;
use crate::control_plane::ControlPlane;
use crate::member::Member;
use crate::objects::{JOB, condition_is, policy};

/// It derefs to an administrator's client of Karmada's API server.
pub(crate) struct Karmada {
    pub(crate) side: Side,
    pub(crate) east: Member,
    pub(crate) west: Member,
    pub(crate) plane: ControlPlane,
    pub(crate) jobs: Mirror,
    bindings: Mirror,
    works: Mirror,
    kubeconfig: PathBuf,
    node: Node,
}

/// What became of a change on its way to a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    Arrived,
    /// The member refused it, and the hub says so.
    Refused,
    /// The member does not have it, and the hub says that it is applied.
    Swallowed,
}

impl Hub for Karmada {
    const NAME: &str = "karmada";
    const FILES: &[&str] = &[
        "bin/karmada-aggregated-apiserver",
        "bin/karmada-controller-manager",
        "bin/karmada-scheduler",
        "bin/karmada-webhook",
        "crds",
        "webhook-configuration.yaml",
    ];

    fn start(upstream: &Upstream, side: Side) -> Result<Self> {
        let node = Node::start()?;
        let (east, west) = (Member::spawn(&node, "east", 5444)?, Member::spawn(&node, "west", 5445)?);
        let plane = ControlPlane::start(&node, upstream, [&east, &west])?;
        let hub = Self {
            side,
            east,
            west,
            jobs: Mirror::of(&plane.server, JOB),
            bindings: Mirror::of(&plane.server, Kind::new("work.karmada.io/v1alpha2", "ResourceBinding")),
            works: Mirror::of(&plane.server, Kind::new("work.karmada.io/v1alpha1", "Work")),
            kubeconfig: plane.server.kubeconfig_file(&node, "admin")?,
            plane,
            node,
        };
        hub.install()?;
        Ok(hub)
    }

    fn node(&self) -> &Node {
        &self.node
    }

    fn logs(&self) -> String {
        let bindings: String =
            self.bindings.items().iter().map(|binding| binding.to_string() + "\n").collect();
        [self.plane.logs(), self.service_logs(), bindings].join("\n")
    }
}

impl Karmada {
    /// Creates `object`, and a propagation policy with this spec.
    pub(crate) fn propagate(&self, object: &Value, spec: Value) -> Result<()> {
        self.create(&policy("PropagationPolicy", object, spec))?;
        self.create(object).map(drop)
    }

    /// Creates an override policy that sets one field of `object` in every member.
    pub(crate) fn override_with(&self, object: &Value, path: &str, value: &str) -> Result<()> {
        let overriders = json!({ "plaintext": [{ "operator": "add", "path": path, "value": value }] });
        let spec = json!({ "overrideRules": [{ "overriders": overriders }] });
        self.create(&policy("OverridePolicy", object, spec)).map(drop)
    }

    pub(crate) fn read(&self, object: &Value) -> Result<Value> {
        self.object(Kind::of(object)?, &key(object))
    }

    pub(crate) fn edit(&self, object: &Value, patch: &Value) -> Result<()> {
        self.patch(Kind::of(object)?, &key(object), patch).map(drop)
    }

    /// Deletes `object`, and waits until Karmada has let go of it.
    pub(crate) fn remove(&self, object: &Value) -> Result<()> {
        self.delete_with(Kind::of(object)?, &key(object), "Background")?;
        wait("its binding is gone", || Ok(self.binding(object).is_none() && self.work(object).is_none()))
    }

    /// From now on, east's admission adds these fields to an object like this when it is created.
    pub(crate) fn east_admits(&self, object: &Value, fields: &[(&str, Value)]) -> Result<()> {
        let (kind, namespace) = (Kind::of(object)?, text(&object["metadata"]["namespace"]));
        let patch =
            |(path, value): &(&str, Value)| format!("JSONPatch{{op: 'add', path: '{path}', value: {value}}}");
        let patches = format!("[{}]", fields.iter().map(patch).collect::<Vec<_>>().join(", "));
        let rule = json!({
            "operations": ["CREATE"],
            "apiGroups": [kind.group()],
            "apiVersions": ["*"],
            "resources": [kind.plural()],
        });
        let named = |kind| Kind::new("admissionregistration.k8s.io/v1beta1", kind).named(namespace);
        self.east.create(&named("MutatingAdmissionPolicy").with(json!({ "spec": {
            "matchConstraints": {
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": namespace } },
                "resourceRules": [rule],
            },
            "reinvocationPolicy": "Never",
            "mutations": [{ "patchType": "JSONPatch", "jsonPatch": { "expression": patches } }],
        }})))?;
        let binding =
            named("MutatingAdmissionPolicyBinding").with(json!({ "spec": { "policyName": namespace } }));
        self.east.create(&binding)?;
        self.ensure_namespace(namespace)?;
        wait("east's admission is in force", || {
            let admitted =
                self.east.request("POST", &(kind.collection(namespace) + "?dryRun=All"), object)?;
            Ok(fields.iter().all(|(path, _)| admitted.pointer(path).is_some()))
        })
    }

    /// Follows a change of `object`, which `is_changed` recognises, to east.
    pub(crate) fn delivery(&self, object: &Value, is_changed: impl Fn(&Value) -> bool) -> Result<Delivery> {
        let work_has =
            |is_wanted: &dyn Fn(&Value) -> bool| self.work(object).is_some_and(|work| is_wanted(&work));
        wait("the Work has the change", || Ok(work_has(&|work| is_changed(manifest(work)))))?;
        let delivery = || match self.east.has(object, &is_changed) {
            true => Delivery::Arrived,
            false if work_has(&|work| condition_is(work, "Applied", "False")) => Delivery::Refused,
            false => Delivery::Swallowed,
        };
        time_until(LIMIT, || Ok(delivery() != Delivery::Swallowed));
        Ok(delivery())
    }

    /// Waits until the hub says that every member has `object`.
    pub(crate) fn applied(&self, object: &Value) -> Result<()> {
        wait(&format!("{} is applied", key(object)), || {
            Ok(self.binding(object).is_some_and(|binding| condition_is(&binding, "FullyApplied", "True")))
        })
    }

    /// Waits until one member has `object`, and gives it and then the other.
    pub(crate) fn home_of(&self, object: &Value) -> Result<(&Member, &Member)> {
        wait("a member has it", || Ok(self.east.copy(object).or(self.west.copy(object)).is_some()))?;
        Ok(if self.east.copy(object).is_some() { (&self.east, &self.west) } else { (&self.west, &self.east) })
    }

    /// Whether the hub has this verdict on a member's copy.
    pub(crate) fn health_is(&self, object: &Value, member: &Member, health: &str) -> bool {
        self.binding(object).is_some_and(|binding| {
            items(&binding["status"]["aggregatedStatus"])
                .any(|status| status["clusterName"] == member.name && status["health"] == health)
        })
    }

    pub(crate) fn binding(&self, object: &Value) -> Option<Arc<Value>> {
        self.bindings.get(&format!("{}-{}", key(object), text(&object["kind"]).to_lowercase()))
    }

    /// The Work that carries `object` to east.
    fn work(&self, object: &Value) -> Option<Arc<Value>> {
        let is_east = |work: &Arc<Value>| work["metadata"]["namespace"] == "karmada-es-east";
        self.works.items().into_iter().filter(is_east).find(|work| key(manifest(work)) == key(object))
    }

    /// A command of an administrator of Karmada.
    pub(crate) fn command(
        &self,
        program: impl AsRef<Path>,
        arguments: &[impl AsRef<OsStr>],
    ) -> Result<Command> {
        let mut command = self.node.command(program)?;
        command.args(arguments).arg("--kubeconfig").arg(&self.kubeconfig);
        Ok(command)
    }

    /// Starts a kubectl that waits for something of `object`.
    pub(crate) fn waiter(&self, verb: &[&str], object: &Value) -> Result<Process> {
        let (metadata, resource) = (&object["metadata"], Kind::of(object)?.plural());
        let target =
            [&resource, text(&metadata["name"]), "-n", text(&metadata["namespace"]), "--timeout=20m"];
        Process::spawn(&mut self.command("kubectl", &[verb, &target].concat())?)
    }
}

impl Deref for Karmada {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.server
    }
}

fn manifest(work: &Value) -> &Value {
    &work["spec"]["workload"]["manifests"][0]
}

pub(crate) fn has_succeeded(process: &Process) -> bool {
    process.exit_status().is_some_and(|status| status.success())
}

/// How long it took until `process` ended with success.
pub(crate) fn time_to_succeed(process: &Process) -> Option<Duration> {
    time_until(LIMIT, || Ok(process.exit_status().is_some())).filter(|_| has_succeeded(process))
}
