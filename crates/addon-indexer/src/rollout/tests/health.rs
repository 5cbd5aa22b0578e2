//! Done means healthy and online.

use std::time::Duration;

use hubside_core::object::{Key, Object};
use hubside_testhub::{With, objects::condition, ocm};
use serde_json::{Value, json};

use crate::rollout::tests::{ADDON, GRACE, HOUR, Hub, SOAK, strategy};

const MINUTE: Duration = Duration::from_mins(1);

fn canary_first() -> Value {
    let fields = json!({ "maxConcurrency": 1, "maxFailures": 9, "mandatoryDecisionGroups": [{ "groupName": "canary" }] });
    strategy("Progressive", fields)
}

#[test]
fn a_sick_agent_keeps_its_place_and_fails_after_ten_minutes() {
    let cases = [
        ("Available", "False", "True", "not available"),
        ("Available", "Unknown", "True", "not available"),
        ("Degraded", "True", "False", "degraded"),
    ];
    for (r#type, sick, well, cause) in cases {
        let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "None"));
        hub.publish("2");
        hub.report_health("a", r#type, sick);
        hub.finish("a");
        hub.pass(9 * MINUTE);
        assert_eq!(
            hub.verdict(),
            format!("progressing: waiting for a (the agent is {cause}) to get healthy")
        );
        hub.fail_over();
        hub.pass(MINUTE);
        assert_eq!(
            hub.verdict(),
            format!("halted: a (the agent is {cause}) timed out, and maxFailures allows 0")
        );
        hub.report_health("a", r#type, well);
        hub.settle();
        assert_eq!(hub.given("2"), "a");
        hub.pass(SOAK);
        assert_eq!(hub.given("2"), "ab");
    }
}

#[test]
fn a_stale_available_does_not_pass_and_a_recovery_soaks_anew() {
    let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "1h"));
    hub.publish("2");
    hub.finish("a");
    // The second failure comes and goes while no leader writes.
    for is_seen in [true, false] {
        hub.pass(SOAK * 2 / 3);
        hub.report_health("a", "Available", "False");
        if is_seen {
            hub.settle();
        }
        hub.report_health("a", "Available", "True");
        hub.fail_over();
    }
    hub.pass(SOAK * 2 / 3);
    assert_eq!(hub.given("2"), "a");
    hub.pass(SOAK / 3);
    assert_eq!(hub.given("2"), "ab");
}

#[test]
fn an_agent_that_crashes_in_a_loop_fails() {
    let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "5m"));
    hub.publish("2");
    hub.finish("a");
    for _ in 0..6 {
        for (status, time) in [("True", SOAK / 3), ("False", MINUTE)] {
            hub.report_health("a", "Available", status);
            hub.settle();
            hub.pass(time);
        }
    }
    assert!(hub.verdict().starts_with("halted: a (the agent is not available)"), "{}", hub.verdict());
}

#[test]
fn trouble_after_the_soak_counts_until_the_config_is_known_to_be_good() {
    let mut hub = Hub::healthy(&["ab"], &Value::Null);
    hub.publish("2");
    hub.finish("a");
    hub.pass(HOUR);
    hub.report_health("a", "Available", "False");
    hub.finish("b");
    hub.pass(SOAK);
    assert!(
        hub.verdict().starts_with("progressing: waiting for a"),
        "it has a new deadline: {}",
        hub.verdict()
    );
    hub.report_health("a", "Available", "True");
    hub.settle();
    assert_eq!(hub.known_good(), "1");
    hub.pass(SOAK);
    assert_eq!(hub.known_good(), "2");

    hub.report_health("a", "Available", "False");
    hub.connect("b", "Unknown");
    assert_eq!(hub.settle(), 0);
    hub.pass(HOUR);
    assert_eq!(hub.verdict(), "completed: every cluster has applied the configs");
}

#[test]
fn an_agent_that_was_down_gets_its_fix_and_an_addon_may_opt_out() {
    let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "1h"));
    hub.report_health("ab", "Available", "False");
    hub.pass(2 * HOUR);
    hub.publish("2");
    hub.finish("a");
    assert_eq!(hub.given("2"), "a");
    hub.annotate("hubside.io/health-gate", "false");
    assert_eq!(hub.given("2"), "ab");
}

/// The first cluster has a healthy agent through its soak, and has sent no heartbeat since that began.
fn silent() -> Hub {
    let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "5m"));
    hub.publish("2");
    hub.finish("a");
    hub.renew("a", Duration::ZERO);
    hub.pass(SOAK);
    hub.fail_over();
    assert_eq!(hub.verdict(), "progressing: waiting for the next heartbeat of a");
    assert_eq!(hub.given("2"), "a");
    hub
}

#[test]
fn a_soak_ends_with_the_next_heartbeat() {
    let mut hub = silent();
    hub.renew("a", Duration::ZERO);
    assert_eq!(hub.given("2"), "ab");
}

#[test]
fn a_cluster_that_falls_silent_in_its_soak_fails_when_the_hub_notices() {
    for is_seen in [true, false] {
        let mut hub = silent();
        hub.pass(5 * MINUTE);
        let since = json!({ "lastTransitionTime": format!("{:.0}", hub.now.time) });
        let status = json!({ "conditions": [condition(ocm::AVAILABLE, "Unknown").with(since)] });
        let marked = hub.stamp(ocm::cluster("a", "Unknown").with(json!({ "status": status })));
        hub.stores.clusters.apply(Object::from_value(&marked).unwrap());
        if is_seen {
            hub.refresh("a");
        } else {
            hub.now.time += HOUR;
            hub.fail_over();
        }
        hub.settle();
        hub.pass(5 * MINUTE);
        assert!(hub.verdict().starts_with("halted: a (the cluster is offline)"), "{}", hub.verdict());
        assert_eq!(hub.given("2"), "a");
    }
}

#[test]
fn a_slow_clock_holds_a_cluster_no_longer_than_the_hub_takes_to_notice_silence() {
    let mut hub = silent();
    hub.renew("a", 5 * MINUTE);
    assert_eq!(hub.given("2"), "a");
    hub.renew("a", 24 * HOUR);
    assert_eq!(hub.given("2"), "ab");
}

/// The canary, c, is cut off by the config and dropped by the placement.
fn severed(is_seen: bool) -> Hub {
    let mut hub = Hub::healthy(&["canary:c", "ab"], &canary_first());
    hub.publish("2");
    hub.finish("c");
    hub.connect("c", "Unknown");
    if is_seen {
        hub.settle();
    }
    hub.decide("ns/p", 0, "canary:");
    hub.fail_over();
    hub.pass(GRACE);
    hub
}

#[test]
fn the_clusters_that_move_into_a_lost_clusters_decision_do_not_follow_it() {
    let by_index = strategy("Progressive", json!({ "mandatoryDecisionGroups": [{ "groupIndex": 0 }] }));
    for strategy in [canary_first(), by_index, strategy("ProgressivePerGroup", json!({}))] {
        let mut hub = Hub::healthy(&["canary:c", "ab"], &strategy);
        hub.publish("2");
        hub.connect("c", "Unknown");
        for (index, group) in [(0, "canary:ab"), (1, ""), (0, "ab")] {
            hub.decide("ns/p", index, group);
            hub.pass(MINUTE);
            hub.fail_over();
        }
        hub.pass(HOUR);
        assert_eq!(hub.given("2"), "c", "{strategy}");
    }
}

#[test]
fn the_window_holds_while_an_emptied_canary_decision_awaits_its_new_labels() {
    let mut hub = Hub::healthy(&["canary:d", "abc"], &canary_first());
    hub.connect("d", "Unknown");
    hub.publish("2");
    for (index, group) in [(0, "canary:abc"), (1, ""), (0, "abc")] {
        hub.decide("ns/p", index, group);
        hub.pass(GRACE / 2);
        assert_eq!(hub.given("2"), "a");
    }
    hub.finish("a");
    hub.pass(SOAK);
    assert_eq!(hub.given("2"), "ab");
}

fn uninstall(hub: &mut Hub, cluster: &str) {
    hub.installations.remove(cluster);
    hub.stores.works.delete(&Key::new(cluster, "addon-mesh-deploy-0"));
    hub.stores.installations.delete(&Key::new(cluster, ADDON));
    hub.refresh(cluster);
}

#[test]
fn a_cluster_that_is_cut_off_fails_also_without_its_decision_and_installation() {
    for is_seen in [true, false] {
        let mut hub = severed(is_seen);
        uninstall(&mut hub, "c");
        hub.fail_over();
        assert!(hub.verdict().starts_with("progressing"), "{}", hub.verdict());
        hub.pass(10 * MINUTE);
        assert!(
            hub.verdict().starts_with("halted: c (the cluster is offline) timed out"),
            "{}",
            hub.verdict()
        );
        assert_eq!(hub.given("2"), "");
    }
}

#[test]
fn a_lost_cluster_counts_until_one_of_four_things_happens() {
    type End = fn(&mut Hub);
    let ends: [(&str, End); 5] = [
        ("2", |hub| {
            hub.connect("c", "True");
            hub.pass(HOUR);
        }),
        ("2", |hub| {
            uninstall(hub, "c");
            hub.decide("ns/p", 0, "canary:c");
            hub.install("c");
            hub.settle();
            assert_eq!(hub.given("2"), "c", "it is back, and has yet to prove the config");
            hub.finish("c");
        }),
        ("3", |hub| hub.publish("3")),
        ("2", |hub| {
            hub.stores.clusters.delete(&Key::named("c"));
            hub.refresh("c");
        }),
        ("2", |hub| drop(hub.steer(|rollout| rollout.resume(&["c".into()])))),
    ];
    for (number, (hash, end)) in ends.into_iter().enumerate() {
        let mut hub = severed(true);
        hub.pass(HOUR);
        assert_eq!(hub.given("2"), "c");
        end(&mut hub);
        hub.settle();
        hub.fail_over();
        assert!(hub.given(hash).starts_with('a'), "case {number}: {}", hub.verdict());
    }
}

#[test]
fn an_outage_counts_only_if_it_began_in_the_soak() {
    for (after, given) in [(SOAK / 2, "a"), (SOAK * 2, "ab")] {
        let mut hub = Hub::healthy(&["ab"], &ocm::progressive(1, "1h"));
        hub.publish("2");
        hub.finish("a");
        let since = json!({ "lastTransitionTime": format!("{:.0}", hub.now.time + after) });
        let down = condition(ocm::AVAILABLE, "Unknown").with(since);
        let cluster = hub.stamp(ocm::cluster("a", "").with(json!({ "status": { "conditions": [down] } })));
        hub.stores.clusters.apply(Object::from_value(&cluster).unwrap());
        // No leader runs until later.
        hub.now.time += HOUR;
        hub.fail_over();
        assert_eq!(hub.given("2"), given);
    }
}

#[test]
fn offline_clusters_are_passed_over_and_return_within_the_window() {
    let mut hub = Hub::steady(&["abcde"], &ocm::progressive(1, "1h"));
    for cluster in ["a", "b", "c"] {
        hub.connect(cluster, "Unknown");
    }
    hub.publish("2");
    hub.finish("d");
    hub.finish("e");
    assert_eq!((hub.given("2").as_str(), hub.known_good()), ("de", &json!("1")));
    assert!(hub.verdict().ends_with("; passed over as offline: a, b, c"), "{}", hub.verdict());
    hub.connect("b", "True");
    hub.connect("c", "True");
    hub.settle();
    assert_eq!(hub.given("2"), "bde");
    hub.finish("b");
    hub.finish("c");
    assert_eq!(hub.known_good(), "2", "one dead cluster does not keep a config from being good");
    assert!(hub.verdict().starts_with("completed") && hub.message(0).contains("4/5 progressing"));
}

#[test]
fn the_reason_names_a_missing_config_and_an_edit_in_place() {
    let mut hub = Hub::steady(&["abc"], &ocm::progressive(1, "1h"));
    hub.publish("2");
    let early = ocm::work(&hub.installations["a"]).with(json!({ "metadata": { "namespace": "c" } }));
    hub.stores.works.apply(Object::from_value(&early).unwrap());
    let edited = "; configmaps/default/main@2 was edited in place, and has reached c out of turn";
    assert!(hub.verdict().ends_with(edited), "{}", hub.verdict());

    hub.edit_addon(&ocm::rollout("typo", "ns/p", &ocm::progressive(1, "1h")));
    hub.settle();
    assert!(hub.verdict().contains("a (configmaps/default/typo does not exist"), "{}", hub.verdict());
}
