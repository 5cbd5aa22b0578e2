//! The simulated side of the managed clusters: the registration agent and the work agent of each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::chart::{items, text};
use hubside_e2e::drill::{Agent, Mirror};
use hubside_testhub::objects::{condition, key, seconds_ago};
use hubside_testhub::{Api, Kind, With, ocm};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// The lease duration of the clusters that a story may cut off.
pub(crate) const LEASE: Duration = Duration::from_secs(8);
/// How long a work takes to apply.
const APPLYING: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(500);
/// Threads for each kind of agent, so that a slow hub does not make clusters miss their turn.
const LANES: usize = 5;

/// An image that works.
pub(crate) const OLD: &str = "old";
/// Another that works.
pub(crate) const NEW: &str = "new";
/// One whose pod never gets ready.
pub(crate) const CRASHING: &str = "crashing";
/// Like [`CRASHING`], but the old pod stays ready for [`OLD_POD`].
pub(crate) const CRASHING_LATE: &str = "crashing-late";
/// One that cuts its cluster off from the hub.
pub(crate) const SEVERING: &str = "severing";
/// Like [`SEVERING`], but only once its pod has been ready for [`HEALTHY_START`].
pub(crate) const SEVERING_LATE: &str = "severing-late";
const HEALTHY_START: Duration = Duration::from_secs(15);
const OLD_POD: Duration = Duration::from_secs(20);

/// The clusters that reach the hub, and when each last renewed its Lease.
type Connected = Arc<Mutex<HashMap<String, Option<Instant>>>>;

/// The agents of all clusters.
pub(crate) struct Agents {
    connected: Connected,
    _loops: Vec<Agent>,
}

impl Agents {
    pub(crate) fn start(api: &Api, clusters: &Mirror, works: &Mirror) -> Self {
        let connected = Connected::default();
        let mut loops = Vec::new();
        for lane in 0..LANES {
            let registration = Registration { api: api.clone(), connected: connected.clone() };
            loops.push(report_on(clusters, lane, move |cluster| registration.report(cluster)));
            let mut agent = Work { api: api.clone(), connected: connected.clone(), seen: HashMap::new() };
            loops.push(report_on(works, lane, move |work| agent.report(work)));
        }
        Self { connected, _loops: loops }
    }

    /// Lets these clusters reach the hub.
    pub(crate) fn connect(&self, clusters: &[String]) {
        self.connected.lock().extend(clusters.iter().map(|cluster| (cluster.clone(), None)));
    }

    /// From now on the hub hears nothing from these clusters.
    pub(crate) fn cut_off(&self, clusters: &[String]) {
        self.connected.lock().retain(|cluster, _| !clusters.contains(cluster));
    }

    pub(crate) fn is_connected(&self, cluster: &str) -> bool {
        self.connected.lock().contains_key(cluster)
    }
}

/// Goes round the objects of one lane.
fn report_on(
    objects: &Mirror,
    lane: usize,
    mut report: impl FnMut(&Value) -> Result<()> + Send + 'static,
) -> Agent {
    let objects = objects.clone();
    let is_in_lane =
        move |object: &Arc<Value>| key(object).bytes().map(usize::from).sum::<usize>() % LANES == lane;
    Agent::every(TICK, move || {
        // One cluster's failure must not silence the others.
        let results: Vec<_> =
            objects.items().into_iter().filter(is_in_lane).map(|object| report(&object)).collect();
        results.into_iter().collect()
    })
}

struct Registration {
    api: Api,
    connected: Connected,
}

impl Registration {
    fn report(&self, cluster: &Value) -> Result<()> {
        let name = key(cluster);
        let Some(renewed) = self.connected.lock().get(&name).copied() else { return Ok(()) };
        if !is_true(cluster, "HubAcceptedManagedCluster") {
            return Ok(());
        }
        let lease = Duration::from_secs(cluster["spec"]["leaseDurationSeconds"].as_u64().unwrap_or_default());
        let now = Instant::now();
        if renewed.is_none_or(|at| now - at + TICK >= lease) {
            self.api.patch(Kind::LEASE, &ocm::lease_key(&name), &ocm::renewal())?;
            self.connected.lock().entry(name.clone()).and_modify(|at| *at = Some(now));
        }
        if !is_true(cluster, ocm::AVAILABLE) {
            let ours = ["ManagedClusterJoined", ocm::AVAILABLE];
            let others =
                items(&cluster["status"]["conditions"]).filter(|old| !ours.contains(&text(&old["type"])));
            let conditions: Vec<_> = others.cloned().chain(ours.map(true_from_now)).collect();
            let patch = json!({
                "metadata": { "resourceVersion": cluster["metadata"]["resourceVersion"] },
                "status": { "conditions": conditions },
            });
            self.api.request("PATCH", &format!("{}/status", ocm::CLUSTER.path(&name)), &patch)?;
        }
        Ok(())
    }
}

struct Work {
    api: Api,
    connected: Connected,
    /// When each generation of each work arrived, and whether its pod was last reported ready.
    seen: HashMap<String, (Instant, Option<bool>)>,
}

impl Work {
    /// As in OCM, a work is applied and available once its Deployment exists. Only the feedback shows the pod.
    fn report(&mut self, work: &Value) -> Result<()> {
        let metadata = &work["metadata"];
        let cluster = text(&metadata["namespace"]);
        if image(work) == SEVERING {
            self.connected.lock().remove(cluster);
        }
        if !self.connected.lock().contains_key(cluster) {
            return Ok(());
        }
        let generation = format!("{} {}", metadata["uid"], metadata["generation"]);
        let (arrived, reported) = self.seen.entry(generation).or_insert((Instant::now(), None));
        if image(work) == SEVERING_LATE && arrived.elapsed() >= APPLYING + HEALTHY_START {
            self.connected.lock().remove(cluster);
        }
        let is_ready = match image(work) {
            CRASHING => false,
            CRASHING_LATE => arrived.elapsed() < APPLYING + OLD_POD,
            _ => true,
        };
        if arrived.elapsed() >= APPLYING && *reported != Some(is_ready) {
            self.api.patch_status(ocm::WORK, &key(work), &status(work, is_ready))?;
            *reported = Some(is_ready);
        }
        Ok(())
    }
}

fn status(work: &Value, is_ready: bool) -> Value {
    let deployment = &work["spec"]["workload"]["manifests"][0]["metadata"];
    let count =
        |name, count: u8| json!({ "name": name, "fieldValue": { "type": "Integer", "integer": count } });
    ocm::work_status(work, true).with(json!({ "resourceStatus": { "manifests": [{
        "resourceMeta": {
            "ordinal": 0, "group": "apps", "version": "v1", "kind": "Deployment", "resource": "deployments",
            "namespace": deployment["namespace"], "name": deployment["name"],
        },
        "conditions": (["Applied", "Available"].map(true_from_now)),
        "statusFeedback": { "values": [count("Replicas", 1), count("ReadyReplicas", is_ready.into())] },
    }]}}))
}

/// The image of the Deployment in a work.
pub(crate) fn image(work: &Value) -> &str {
    text(&work["spec"]["workload"]["manifests"][0]["spec"]["template"]["spec"]["containers"][0]["image"])
}

/// Whether this condition of an object is True.
pub(crate) fn is_true(object: &Value, kind: &str) -> bool {
    items(&object["status"]["conditions"]).any(|found| found["type"] == kind && found["status"] == "True")
}

fn true_from_now(kind: &str) -> Value {
    condition(kind, "True").with(json!({ "lastTransitionTime": seconds_ago(0) }))
}
