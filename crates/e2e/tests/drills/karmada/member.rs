//! A member cluster: a real API server, whose controllers are simulated.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::Node;
use hubside_e2e::chart::text;
use hubside_e2e::drill::{Agent, Mirror, wait};
use hubside_testhub::objects::{condition, key, seconds_ago};
use hubside_testhub::{Api, Kind, With};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::objects::{CACHE, CLAIM, CRAWLER, DEPLOYMENT, JOB, POD, STATEFUL_SET, WORKER_POOL, image};
use crate::server::Server;

/// The kinds whose status follows their [`Pods`]. Stories write that of the others.
const CONTROLLED: [Kind; 3] = [DEPLOYMENT, STATEFUL_SET, CACHE];

/// How a workload's pods are doing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Pods {
    #[default]
    Ready,
    Unready,
    /// They are ready, and none takes the new template.
    Outdated,
}

/// It derefs to its API server.
pub(crate) struct Member {
    pub(crate) name: &'static str,
    _controllers: Agent,
    server: Server,
    mirrors: HashMap<&'static str, Mirror>,
    pods: Arc<Mutex<HashMap<String, Pods>>>,
}

impl Member {
    pub(crate) fn spawn(node: &Node, name: &'static str, port: u16) -> Result<Self> {
        let admission = [
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        ];
        let server = Server::spawn(node, name, port, &admission)?;
        let kinds = CONTROLLED.into_iter().chain([JOB, POD, CLAIM, WORKER_POOL, CRAWLER]);
        let mirrors: HashMap<_, _> = kinds.map(|kind| (kind.name, Mirror::of(&server, kind))).collect();
        let pods = Arc::default();
        let controllers = controllers(Api::clone(&server), mirrors.clone(), Arc::clone(&pods));
        Ok(Self { name, _controllers: controllers, server, mirrors, pods })
    }

    /// Its copy of the hub's `object`.
    pub(crate) fn copy(&self, object: &Value) -> Option<Arc<Value>> {
        self.mirrors[text(&object["kind"])].get(&key(object))
    }

    pub(crate) fn has(&self, object: &Value, is_wanted: impl Fn(&Value) -> bool) -> bool {
        self.copy(object).is_some_and(|copy| is_wanted(&copy))
    }

    pub(crate) fn receives(&self, object: &Value) -> Result<()> {
        wait(&format!("{} has {}", self.name, key(object)), || Ok(self.copy(object).is_some()))
    }

    /// The versions of its copy since `start`. `None` is a deletion.
    pub(crate) fn versions(&self, object: &Value, start: Instant) -> Vec<Option<Arc<Value>>> {
        let changes = self.mirrors[text(&object["kind"])].since(start).into_iter();
        let changes = changes.filter(|change| key(&change.object) == key(object));
        changes.map(|change| (!change.deleted).then_some(change.object)).collect()
    }

    pub(crate) fn deletions(&self, object: &Value, start: Instant) -> usize {
        self.versions(object, start).iter().filter(|version| version.is_none()).count()
    }

    /// From now on, the pods of its copy of `object` are like this.
    pub(crate) fn set(&self, object: &Value, pods: Pods) {
        self.pods.lock().insert(key(object), pods);
    }

    pub(crate) fn reports(&self, object: &Value, status: &Value) -> Result<()> {
        self.receives(object)?;
        self.patch_status(Kind::of(object)?, &key(object), status).map(drop)
    }

    /// A pod of the Job has failed, and the next has not started.
    pub(crate) fn backs_off(&self, job: &Value) -> Result<()> {
        self.report_job(job, json!({ "failed": 1 }))
    }

    pub(crate) fn fails(&self, job: &Value) -> Result<()> {
        let ended = |kind| condition(kind, "True").with(json!({ "reason": "BackoffLimitExceeded" }));
        self.report_job(job, json!({ "failed": 1, "conditions": [ended("FailureTarget"), ended("Failed")] }))
    }

    pub(crate) fn completes(&self, job: &Value) -> Result<()> {
        let ended = |kind| condition(kind, "True").with(json!({ "reason": "CompletionsReached" }));
        let conditions = [ended("SuccessCriteriaMet"), ended("Complete")];
        self.report_job(
            job,
            json!({ "succeeded": 1, "completionTime": seconds_ago(0), "conditions": conditions }),
        )
    }

    fn report_job(&self, job: &Value, status: Value) -> Result<()> {
        self.receives(job)?;
        let created = self.object(JOB, &key(job))?["metadata"]["creationTimestamp"].take();
        self.reports(job, &status.with(json!({ "startTime": created, "ready": 0 })))
    }
}

impl Deref for Member {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

fn controllers(
    api: Api,
    mirrors: HashMap<&'static str, Mirror>,
    pods: Arc<Mutex<HashMap<String, Pods>>>,
) -> Agent {
    let mut reported = HashMap::new();
    Agent::every(Duration::from_millis(500), move || {
        for kind in CONTROLLED {
            for object in mirrors[kind.name].items() {
                let pods = pods.lock().get(&key(&object)).copied().unwrap_or_default();
                let uid = text(&object["metadata"]["uid"]).to_owned();
                let state = (object["metadata"]["generation"].clone(), pods);
                if reported.get(&uid) != Some(&state) {
                    api.patch_status(kind, &key(&object), &status(kind, &object, pods))?;
                    reported.insert(uid, state);
                }
            }
        }
        Ok(())
    })
}

/// What the kind's controller would report.
fn status(kind: Kind, object: &Value, pods: Pods) -> Value {
    let replicas = object["spec"]["replicas"].as_u64().unwrap_or_default();
    let (ready, is_ready) = if pods == Pods::Unready { (0, "False") } else { (replicas, "True") };
    let updated = if pods == Pods::Outdated { 0 } else { replicas };
    let status = json!({ "observedGeneration": object["metadata"]["generation"], "replicas": replicas });
    let counts = json!({ "readyReplicas": ready, "availableReplicas": ready, "updatedReplicas": updated });
    match kind {
        DEPLOYMENT => {
            let progressing =
                condition("Progressing", "True").with(json!({ "reason": "NewReplicaSetAvailable" }));
            let conditions = [condition("Available", is_ready), progressing];
            status
                .with(counts)
                .with(json!({ "unavailableReplicas": replicas - ready, "conditions": conditions }))
        }
        STATEFUL_SET => {
            let revision = json!(image(object).replace(':', "-"));
            let current =
                if pods == Pods::Outdated { &object["status"]["currentRevision"] } else { &revision };
            let revisions = json!({ "currentReplicas": replicas, "currentRevision": current, "updateRevision": revision });
            status.with(counts).with(revisions)
        }
        _ => status.with(json!({ "conditions": [condition("Ready", is_ready)] })),
    }
}
