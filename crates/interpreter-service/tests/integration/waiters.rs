//! For any history of the members, divided or duplicated, `kubectl rollout status` ends on the hub exactly
//! when it ends in every member. One API server holds all three, each in a namespace.

use std::{collections::BTreeSet, thread};

use fastrand::Rng;
use hubside_testhub::{Hub, Kind, With, objects::key, tools};
use serde_json::{Value, json};

use crate::{
    statuses::pod_template,
    webhook::{Webhook, request},
};

const MEMBERS: [&str; 2] = ["east", "west"];
const GENERATION: &str = "resourcetemplate.karmada.io/generation";
const SEEDS: u64 = 24;
const STEPS: usize = 12;

struct Workload {
    rng: Rng,
    kind: Kind<'static>,
    name: String,
    is_divided: bool,
    template: Value,
    /// Each member's copy, and whether the member refused the last update.
    copies: [(Value, bool); 2],
}

impl Workload {
    fn new(hub: &Hub, seed: u64) -> Self {
        let (name, strategy) = [
            ("Deployment", json!({})),
            ("DaemonSet", json!({})),
            ("StatefulSet", json!({"type": "RollingUpdate"})),
            ("StatefulSet", json!({"type": "RollingUpdate", "rollingUpdate": {"partition": seed / 8}})),
        ][usize::try_from(seed % 4).unwrap()]
        .clone();
        let mut spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": pod_template("Always")});
        if name != "DaemonSet" {
            spec["replicas"] = json!(5);
        }
        if name == "StatefulSet" {
            spec["updateStrategy"] = strategy;
        }
        let (kind, name) = (Kind::new("apps/v1", name), format!("seed-{seed}"));
        let template = hub.create(&kind.named(&format!("hub/{name}")).with(json!({"spec": spec}))).unwrap();
        let mut workload = Self {
            rng: Rng::with_seed(seed),
            kind,
            name,
            is_divided: seed % 8 < 4,
            template,
            copies: Default::default(),
        };
        (0..MEMBERS.len()).for_each(|member| workload.propagate(hub, member));
        workload
    }

    fn propagate(&mut self, hub: &Hub, member: usize) {
        let annotations = json!({GENERATION: self.template["metadata"]["generation"].to_string()});
        let mut copy = self.kind.named(&format!("{}/{}", MEMBERS[member], self.name));
        copy = copy.with(json!({"metadata": {"annotations": annotations}, "spec": self.template["spec"]}));
        if self.is_divided && self.kind.name != "DaemonSet" {
            copy["spec"]["replicas"] = json!([3, 2][member]);
        }
        self.copies[member] = (hub.apply(&copy).unwrap(), false);
    }

    /// Gives a member's copy a status: a finished one, or with `is_finished` false, any that is valid.
    fn report(&mut self, hub: &Hub, member: usize, is_finished: bool) {
        let (copy, rng) = (&mut self.copies[member].0, &mut self.rng);
        let desired = copy["spec"]["replicas"].as_u64().unwrap_or(2);
        let partition = copy["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
        let mut or = |finished: u64, any: std::ops::RangeInclusive<u64>| {
            if is_finished || rng.bool() { finished } else { rng.u64(any) }
        };
        let replicas = or(desired, 0..=desired + 2);
        let ready = or(replicas, 0..=replicas);
        let (available, updated) =
            (or(ready, 0..=ready), or(replicas.saturating_sub(partition), 0..=replicas));
        let observed = copy["metadata"]["generation"].as_u64().unwrap() - or(0, 0..=1);
        let counts = json!({"replicas": replicas, "readyReplicas": ready, "availableReplicas": available, "updatedReplicas": updated});
        copy["status"] = match self.kind.name {
            "Deployment" => counts,
            "StatefulSet" => {
                let current = if updated == replicas { "new" } else { "old" };
                counts.with(json!({"currentReplicas": replicas, "currentRevision": current, "updateRevision": "new"}))
            }
            _ => json!({
                "desiredNumberScheduled": desired, "currentNumberScheduled": replicas, "numberMisscheduled": 0,
                "numberReady": ready, "numberAvailable": available, "updatedNumberScheduled": updated,
            }),
        }
        .with(json!({"observedGeneration": observed}));
        *copy = hub.request("PUT", &format!("{}/status", self.kind.path(&key(copy))), copy).unwrap();
    }

    fn step(&mut self, hub: &Hub, step: usize) {
        let member = self.rng.usize(..MEMBERS.len());
        match self.rng.u8(..10) {
            0 => {
                let edit =
                    json!({"spec": {"template": {"metadata": {"annotations": {"step": step.to_string()}}}}});
                self.template = hub.patch(self.kind, &key(&self.template), &edit).unwrap();
                self.propagate(hub, member);
            }
            1 => self.copies[member].1 = true,
            kind => {
                // One member is often well, so that the other's trouble has something to hide behind.
                for (member, is_finished) in [(member, kind > 6), (1 - member, kind > 2)] {
                    self.propagate(hub, member);
                    self.report(hub, member, is_finished);
                }
            }
        }
    }

    /// Does what Karmada does with the members' statuses.
    fn aggregate(&mut self, hub: &Hub, webhook: &Webhook) {
        let item = |(cluster, (copy, has_refused)): (&str, &(Value, bool))| {
            if *has_refused {
                return json!({"clusterName": cluster, "appliedMessage": "denied"});
            }
            let status = webhook.ask(&request("InterpretStatus", copy))["rawStatus"].take();
            json!({"clusterName": cluster, "applied": true, "status": status})
        };
        let mut request = request("AggregateStatus", &self.template);
        request["aggregatedStatus"] = MEMBERS.into_iter().zip(&self.copies).map(item).collect();
        let path = format!("{}/status", self.kind.path(&key(&self.template)));
        self.template = hub.request("PUT", &path, &webhook.patched(&request)).unwrap();
        request["object"] = self.template.clone();
        assert_eq!(webhook.ask(&request).get("patch"), None, "it does not settle: {}", self.template);
    }

    fn has_reached_all(&self) -> bool {
        let generation = self.template["metadata"]["generation"].to_string();
        self.copies.iter().all(|(copy, has_refused)| {
            !has_refused && copy["metadata"]["annotations"][GENERATION] == generation
        })
    }
}

/// For each workload, whether `kubectl rollout status` would end now.
fn verdicts(hub: &Hub, namespace: &str, workloads: &[Workload]) -> Vec<bool> {
    let mut kubectl = hub.command(tools::KUBECTL.path().unwrap());
    kubectl.args(["rollout", "status", "--watch=false", "--namespace", namespace, "--cache-dir"]);
    kubectl.arg(hub.scratch().path().join("kubectl"));
    let output =
        kubectl.args(workloads.iter().map(|one| format!("{}/{}", one.kind.name, one.name))).output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    assert_eq!(lines.lines().count(), workloads.len(), "{}", String::from_utf8_lossy(&output.stderr));
    lines.lines().map(|line| !line.to_lowercase().starts_with("waiting")).collect()
}

#[test]
fn rollout_status_on_the_hub_is_that_of_all_members() {
    let (hub, webhook) = (Hub::start().unwrap(), Webhook::start(&["--fixes=all"]));
    let mut workloads: Vec<_> = (0..SEEDS).map(|seed| Workload::new(&hub, seed)).collect();
    let (mut seen, mut wrong_for_helm) = (BTreeSet::new(), Vec::new());
    for step in 0..STEPS {
        for workload in &mut workloads {
            workload.step(&hub, step);
            workload.aggregate(&hub, &webhook);
        }
        let [on_hub, east, west] = thread::scope(|scope| {
            let (hub, workloads) = (&hub, &workloads);
            let asked = ["hub", MEMBERS[0], MEMBERS[1]]
                .map(|namespace| scope.spawn(move || verdicts(hub, namespace, workloads)));
            asked.map(|asked| asked.join().unwrap())
        });
        for (at, workload @ Workload { name, template, copies, .. }) in workloads.iter().enumerate() {
            let want = east[at] && west[at] && workload.has_reached_all();
            let [east, west] = copies.each_ref().map(|(copy, _)| &copy["status"]);
            assert_eq!(
                on_hub[at], want,
                "{name}, step {step}: {} from {east} and {west}",
                template["status"]
            );
            seen.insert((workload.kind.name, workload.is_divided, want));

            // Helm also waits until no pod is surplus.
            let is_exact = |object: &Value| object["status"]["replicas"] == object["spec"]["replicas"];
            if want && is_exact(template) != copies.iter().all(|(copy, _)| is_exact(copy)) {
                wrong_for_helm.push(format!("{name}, step {step}"));
            }
        }
    }
    assert_eq!(wrong_for_helm, [""; 0]);
    assert_eq!(seen.len(), 12, "each kind, divided and duplicated, must both end and wait: {seen:?}");
}
