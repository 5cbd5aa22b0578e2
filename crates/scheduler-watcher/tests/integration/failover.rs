//! Two replicas and two consumers, of which one each is killed.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use hubside_testhub::{
    Crds, Hub, Kind, Process, Service, Signal, eventually,
    kubefleet::{MEMBER_CLUSTER, member_cluster, pick_fixed},
};
use serde_json::json;

use crate::support::{BINARY, answer_path, consumer, label, settled};

const PLACEMENTS: usize = 12;

/// Changes clusters, each of which wakes one placement, and remembers the last revision that woke each.
struct Churn<'a> {
    hub: &'a Hub,
    turn: usize,
    due: HashMap<String, u64>,
}

impl Churn<'_> {
    fn step(&mut self, among: usize) -> Result<()> {
        self.turn += 1;
        let number = self.turn % among;
        let cluster =
            self.hub.patch(MEMBER_CLUSTER, &format!("m{number}"), &label("turn", &self.turn.to_string()))?;
        self.due
            .insert(format!("p{number}"), cluster["metadata"]["resourceVersion"].as_str().unwrap().parse()?);
        Ok(())
    }

    fn until(&mut self, what: &str, among: usize, reached: impl Fn() -> Result<bool>) -> Result<()> {
        eventually(what, || self.step(among).and_then(|()| reached()))
    }
}

/// For each placement, the newest revision behind a claim that the consumer finished.
fn handled(consumer: &Process) -> HashMap<String, u64> {
    let (mut handled, mut revision) = (HashMap::new(), 0);
    for line in consumer.log().lines() {
        match *line.split(' ').collect::<Vec<_>>() {
            ["claimed", _, "at", version, ..] => revision = version.trim_matches('"').parse().unwrap_or(0),
            ["done", placement] => drop(handled.insert(placement.to_owned(), revision)),
            _ => {}
        }
    }
    handled
}

fn replica(hub: &Hub) -> Result<Service> {
    let timing = [
        "--leader-elect-lease-duration=5s",
        "--leader-elect-renew-deadline=4s",
        "--leader-elect-retry-period=200ms",
    ];
    Service::start(hub.command(BINARY).arg("run").args(timing))
}

#[test]
fn no_due_placement_is_left_when_a_consumer_and_then_the_leader_die() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    for number in 0..PLACEMENTS {
        hub.create(&member_cluster(&format!("m{number}")))?;
        let mut short = settled(&format!("p{number}"), &pick_fixed(&[&format!("m{number}")]), &[]);
        short["status"]["conditions"][0]["status"] = "False".into();
        hub.create(&short)?;
    }
    let first = replica(&hub)?;
    eventually("the first leads", || first.is_leader())?;
    let second = replica(&hub)?;
    a_standby_names_the_leader(&hub, &second)?;

    let mut churn = Churn { hub: &hub, turn: 0, due: HashMap::new() };
    let stuck = consumer(&[&first, &second], &["--work=1h", "--ttl=2s"])?;
    stuck.wait_for_log("claimed p0 ")?;
    // This claim is still live when the leader dies.
    let old_claim = first.http().post("/v1/claims", &json!({"ttl": "1h"}))?.json()?["claims"][0].take();
    let survivor = consumer(&[&second, &first], &["--work=20ms", "--ttl=5s"])?;
    churn.until("all others are handled", PLACEMENTS, || Ok(handled(&survivor).len() >= PLACEMENTS - 2))?;
    assert!(!handled(&survivor).contains_key("p0") || stuck.log().contains("lost p0"));

    stuck.kill();
    churn.until("the dead consumer's placement is handled", PLACEMENTS, || {
        Ok(handled(&survivor).contains_key("p0"))
    })?;
    assert!(first.count("hubside_watcher_claim_expiries_total", &[])? > 0);

    first.kill();
    // Half of the placements are last woken while nobody leads, and the others once somebody does.
    (0..PLACEMENTS).try_for_each(|_| churn.step(PLACEMENTS))?;
    churn.until("the second leads", PLACEMENTS / 2, || second.is_leader())?;
    (0..PLACEMENTS).try_for_each(|_| churn.step(PLACEMENTS / 2))?;
    assert_eq!(second.http().post(&answer_path(&old_claim, "done"), &json!({}))?.status, 410);

    assert_eq!(churn.due.len(), PLACEMENTS);
    eventually("each placement was handled after its last wake-up", || {
        let handled = handled(&survivor);
        let left: Vec<_> = churn.due.iter().filter(|(name, due)| handled.get(*name) < Some(due)).collect();
        ensure!(left.is_empty(), "{left:?} are left");
        Ok(true)
    })?;
    survivor.kill();
    a_leader_paused_past_its_lease_hands_out_nothing(&hub, &second)
}

fn a_standby_names_the_leader(hub: &Hub, standby: &Service) -> Result<()> {
    let lease = hub.object(Kind::LEASE, "default/hubside-scheduler-watcher")?;
    let reply = eventually("the standby has read the Lease", || {
        let reply = standby.http().post("/v1/claims", &json!({}))?;
        Ok((reply.json()?["leader"] == lease["spec"]["holderIdentity"]).then_some(reply))
    })?;
    assert_eq!(
        (reply.status, reply.header("retry-after"), reply.header("connection")),
        (503, Some("1"), Some("close"))
    );
    assert_eq!(standby.http().get("/v1/queue")?.status, 503);
    standby.http().lines("/v1/changes").map(drop)
}

fn a_leader_paused_past_its_lease_hands_out_nothing(hub: &Hub, leader: &Service) -> Result<()> {
    let third = replica(hub)?;
    leader.http().post("/v1/queue", &json!({"placements": ["p1", "p2"]}))?;
    leader.signal(Signal::STOP)?;
    std::thread::scope(|scope| {
        let asked = scope.spawn(|| leader.http().post("/v1/claims", &json!({})));
        let took_over = eventually("the third leads", || third.is_leader());
        leader.signal(Signal::CONT).and(took_over)?;
        // It refuses, unless it has exited first.
        assert!(asked.join().unwrap().ok().is_none_or(|reply| reply.status == 503));
        assert!(!leader.wait_for_exit()?.success());
        Ok(())
    })
}
