//! The member agents, simulated: they join and leave, send heartbeats, and answer Works.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{Agent, Mirror};
use hubside_testhub::kubefleet::{heartbeat, member_cluster};
use hubside_testhub::objects::{condition, key, seconds_ago};
use hubside_testhub::{Api, Kind, With};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(crate) const WORK: Kind = Kind::new("placement.kubernetes-fleet.io/v1beta1", "Work");
/// A member agent's side of its cluster.
pub(crate) const INTERNAL_CLUSTER: Kind =
    Kind::new("cluster.kubernetes-fleet.io/v1beta1", "InternalMemberCluster");
pub(crate) const REFUSAL: &str = "denied by the member's policy";
const HEARTBEAT: Duration = Duration::from_mins(1);

/// How a member agent is doing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Running,
    /// It does nothing for now.
    Paused,
    /// Its last heartbeat is an hour old.
    Dead,
    /// Its cluster refuses what it applies.
    Refused,
    /// It has applied its Works, which are not available yet.
    Starting,
}

pub(crate) struct Members {
    pub(crate) works: Mirror,
    states: Arc<Mutex<HashMap<String, State>>>,
    _agent: Agent,
}

/// All agents, on one thread.
struct Agents {
    api: Api,
    clusters: Mirror,
    works: Mirror,
    states: Arc<Mutex<HashMap<String, State>>>,
    /// What was last reported for an object, by its UID.
    reported: HashMap<String, (Value, State, Instant)>,
}

impl Members {
    pub(crate) fn start(api: &Api) -> Self {
        let (works, states) = (Mirror::of(api, WORK), Arc::default());
        let mut agents = Agents {
            api: api.clone(),
            clusters: Mirror::of(api, INTERNAL_CLUSTER),
            works: works.clone(),
            states: Arc::clone(&states),
            reported: HashMap::new(),
        };
        let agent = Agent::every(Duration::from_millis(500), move || {
            // One agent's failure must not stop the others.
            agents.clusters.items().iter().map(|cluster| agents.step(cluster)).fold(Ok(()), Result::and)
        });
        Self { works, states, _agent: agent }
    }

    pub(crate) fn set(&self, cluster: &str, state: State) {
        self.states.lock().insert(cluster.to_owned(), state);
    }
}

impl Agents {
    fn step(&mut self, cluster: &Value) -> Result<()> {
        let state = self.states.lock().get(text(&cluster["metadata"]["name"])).copied().unwrap_or_default();
        let mut works = self.works.items();
        works.retain(|work| work["metadata"]["namespace"] == cluster["metadata"]["namespace"]);
        match state {
            State::Paused => Ok(()),
            State::Dead => self.report(INTERNAL_CLUSTER, cluster, state, &heartbeat(3600)),
            _ if cluster["spec"]["state"] == "Leave" => {
                // It lets go of its Works, so that their workloads stay.
                works.iter().try_for_each(|work| self.set_finalizer(work, false))?;
                let mut left = heartbeat(0);
                left["agentStatus"][0]["conditions"][0] = condition("Joined", "False");
                self.report(INTERNAL_CLUSTER, cluster, state, &left)
            }
            _ => {
                self.report(INTERNAL_CLUSTER, cluster, state, &joined())?;
                works.iter().try_for_each(|work| self.apply(work, state))
            }
        }
    }

    fn apply(&mut self, work: &Value, state: State) -> Result<()> {
        let is_wanted = work["metadata"]["deletionTimestamp"].is_null();
        self.set_finalizer(work, is_wanted)?;
        if is_wanted { self.report(WORK, work, state, &work_status(work, state)) } else { Ok(()) }
    }

    fn set_finalizer(&self, work: &Value, is_wanted: bool) -> Result<()> {
        if work["metadata"]["finalizers"].is_array() != is_wanted {
            let finalizers = is_wanted.then_some(["kubernetes-fleet.io/work-cleanup"]);
            self.api.patch(WORK, &key(work), &json!({ "metadata": { "finalizers": finalizers } }))?;
        }
        Ok(())
    }

    /// Writes `status` if the object's spec or the agent's state has changed, or a heartbeat is due.
    fn report(&mut self, kind: Kind, object: &Value, state: State, status: &Value) -> Result<()> {
        let (uid, generation) = (text(&object["metadata"]["uid"]), &object["metadata"]["generation"]);
        let is_current = self.reported.get(uid).is_some_and(|(seen, then, at)| {
            seen == generation && *then == state && (kind == WORK || at.elapsed() < HEARTBEAT)
        });
        if !is_current {
            self.api.patch_status(kind, &key(object), status)?;
            self.reported.insert(uid.to_owned(), (generation.clone(), state, Instant::now()));
        }
        Ok(())
    }
}

fn joined() -> Value {
    let version = json!({ "value": "v1.34.3", "observationTime": seconds_ago(0) });
    let status = member_cluster("")["status"].take();
    status.with(json!({ "conditions": null, "properties": { "k8s.io/k8s-version": version } }))
}

fn work_status(work: &Value, state: State) -> Value {
    let condition = |kind, is_true, message| {
        condition(kind, if is_true { "True" } else { "False" }).with(json!({
            "observedGeneration": work["metadata"]["generation"],
            "lastTransitionTime": seconds_ago(0),
            "message": if is_true { "" } else { message },
        }))
    };
    let conditions = [
        condition("Applied", state != State::Refused, REFUSAL),
        condition("Available", state == State::Running, "not ready yet"),
    ];
    let manifests = items(&work["spec"]["workload"]["manifests"]).enumerate().map(|(ordinal, manifest)| {
        let (kind, metadata) = (&manifest["kind"], &manifest["metadata"]);
        let namespace = text(&metadata["namespace"]);
        let identifier =
            json!({ "ordinal": ordinal, "version": "v1", "kind": kind, "namespace": namespace, "name": metadata["name"] });
        json!({ "identifier": identifier, "conditions": conditions })
    });
    json!({ "conditions": conditions, "manifestConditions": manifests.collect::<Vec<_>>() })
}
