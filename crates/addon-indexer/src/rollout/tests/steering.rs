//! A pause and an undo.

use hubside_testhub::ocm;
use serde_json::{Value, json};

use crate::rollout::{
    report::{
        self, Snapshot,
        steer::{self, Plan},
    },
    tests::{ADDON, HOUR, Hub, SOAK, strategy},
};

impl Hub {
    fn plan(&self, plan: impl FnOnce(&Snapshot) -> anyhow::Result<Plan>) -> anyhow::Result<Plan> {
        self.read(|fleet| report::of_objects(fleet, &ADDON, self.now.time, plan).unwrap())
    }

    /// Does what a command does, and returns the clusters that it says it touches.
    pub(super) fn steer(&mut self, plan: impl FnOnce(&Snapshot) -> anyhow::Result<Plan>) -> String {
        let plan = self.plan(plan).unwrap();
        self.edit_addon(&plan.patch);
        self.settle();
        plan.rows.into_iter().map(|[cluster, ..]| cluster).collect()
    }

    fn conditions(&self) -> Vec<&str> {
        let conditions = self.progression(0)["conditions"].as_array().unwrap();
        conditions.iter().map(|condition| condition["type"].as_str().unwrap()).collect()
    }

    fn record(&self) -> &Value {
        &self.addon["metadata"]["annotations"]["hubside.io/rollout-record"]
    }

    /// Hash 2 of a config with a new name has passed on a, and broken b.
    fn broken() -> Self {
        let mut hub = Self::healthy(&["abc"], &ocm::progressive(1, "1h"));
        hub.edit_addon(&ocm::rollout("next", "ns/p", &ocm::progressive(1, "1h")));
        hub.publish("2");
        hub.finish("a");
        hub.pass(SOAK);
        hub.report_health("b", "Available", "False");
        hub.finish("b");
        hub.pass(HOUR);
        hub
    }
}

#[test]
fn a_pause_hands_out_nothing_and_deadlines_run_on() {
    let mut hub = Hub::steady(&["abc"], &ocm::progressive(2, "1h"));
    hub.publish("2");
    hub.finish("a");
    hub.install("d");
    hub.steer(|rollout| Ok(rollout.pause()));
    hub.finish("b");
    hub.decide("ns/p", 0, "abcd");
    hub.fail_over();
    assert_eq!([hub.given("1"), hub.given("2")], ["d", "abc"]);
    assert!(hub.verdict().starts_with("paused"));
    hub.pass(HOUR);
    assert_eq!(hub.conditions(), ["Progressing", "Paused", "Halted"]);
    hub.finish("c");
    assert_eq!(hub.steer(|rollout| rollout.resume(&[])), "d");
    assert_eq!((hub.given("2").as_str(), hub.conditions()), ("abcd", vec!["Progressing"]));
}

#[test]
fn an_undo_takes_the_failed_first_and_holds_until_the_configs_change() {
    let mut hub = Hub::broken();
    hub.steer(|rollout| Ok(rollout.pause()));
    assert_eq!(hub.steer(steer::undo), "ba");
    hub.steer(|rollout| rollout.resume(&[]));
    hub.fail_over();
    assert_eq!(hub.given("1"), "bc");
    hub.report_health("b", "Available", "True");
    hub.finish("b");
    hub.pass(SOAK);
    hub.finish("a");
    hub.pass(24 * HOUR);
    assert_eq!((hub.given("1").as_str(), hub.known_good()), ("abc", &json!("1")));
    assert_eq!(hub.conditions(), ["Progressing", "Undone"]);
    let undone =
        "undone: back from configmaps/default/next@2 to configmaps/default/main@1, until the configs change";
    assert_eq!(hub.verdict(), undone);

    hub.publish("3");
    assert_eq!((hub.given("3").as_str(), hub.record()), ("a", &Value::Null));
}

#[test]
fn naming_the_old_config_again_ends_an_undo_and_changes_no_cluster() {
    let mut hub = Hub::steady(&["ab"], &Value::Null);
    hub.edit_addon(&ocm::rollout("next", "ns/p", &Value::Null));
    hub.publish("2");
    hub.steer(steer::undo);
    hub.finish("ab");
    let before = hub.installations.clone();
    hub.edit_addon(&ocm::rollout("main", "ns/p", &Value::Null));
    hub.settle();
    assert_eq!((&hub.installations, hub.conditions()), (&before, vec!["Progressing"]));
    let refusal = hub.plan(steer::undo).err().unwrap().to_string();
    assert_eq!(refusal, "mesh has nothing to go back to: its configs are the last known good ones");
}

#[test]
fn an_undo_brings_back_a_config_that_was_removed() {
    let mut hub = Hub::steady(&["a"], &Value::Null);
    let main = hub.addon["spec"]["supportedConfigs"][0].clone();
    let extra = json!({ "group": "g", "resource": "things", "defaultConfig": { "name": "x" } });
    let length = |hub: &Hub| hub.installations["a"]["status"]["configReferences"].as_array().unwrap().len();
    hub.edit_addon(&json!({ "spec": { "supportedConfigs": [main, extra] } }));
    hub.publish("1");
    hub.finish("a");
    hub.edit_addon(&json!({ "spec": { "supportedConfigs": [main] } }));
    hub.settle();
    hub.fail_over();
    assert_eq!(length(&hub), 1);
    hub.steer(steer::undo);
    assert_eq!(length(&hub), 2);

    hub.publish("2");
    hub.finish("a");
    assert_eq!((length(&hub), hub.known_good(), hub.record()), (1, &json!("2"), &Value::Null));
}

#[test]
fn an_undo_reaches_a_cluster_that_was_cut_off_and_dropped() {
    let mut hub = Hub::steady(&["ab"], &ocm::progressive(1, "1h"));
    hub.publish("2");
    hub.connect("a", "Unknown");
    hub.decide("ns/p", 0, "b");
    hub.pass(2 * HOUR);
    assert!(hub.plan(steer::undo).unwrap().warnings[0].contains("was edited in place"));
    hub.steer(steer::undo);
    assert_eq!(hub.given("1"), "ab");
}

#[test]
fn a_halt_is_undone_only_if_the_addon_asks_and_the_failures_are_not_tolerated() {
    let mut hub = Hub::broken();
    assert_eq!((hub.given("2").as_str(), hub.conditions()), ("ab", vec!["Progressing", "Halted"]));
    hub.annotate("hubside.io/on-halt", "undo");
    assert_eq!((hub.given("2").as_str(), hub.conditions()), ("a", vec!["Progressing", "Undone"]));

    let fields = json!({ "progressDeadline": "1h", "maxFailures": 1 });
    for (r#type, given) in [("Progressive", "ab"), ("All", "")] {
        let mut hub = Hub::steady(&["ab"], &strategy(r#type, fields.clone()));
        hub.annotate("hubside.io/on-halt", "undo");
        hub.publish("2");
        hub.finish("a");
        hub.pass(HOUR);
        assert_eq!(hub.given("2"), given, "{type}");
    }
}

#[test]
fn a_skipped_cluster_is_excused_for_these_configs_only() {
    let mut hub = Hub::broken();
    assert!(hub.plan(|rollout| rollout.resume(&["z".into()])).is_err());
    assert!(hub.plan(|rollout| rollout.resume(&[])).unwrap().warnings[0].contains("--skip b"));
    hub.steer(|rollout| rollout.resume(&["b".into()]));
    hub.finish("c");
    hub.pass(SOAK);
    assert_eq!(hub.known_good(), "2");
    hub.publish("3");
    hub.finish("a");
    hub.pass(SOAK);
    hub.finish("b");
    hub.pass(HOUR);
    assert!(hub.verdict().starts_with("halted: b"), "{}", hub.verdict());
}
