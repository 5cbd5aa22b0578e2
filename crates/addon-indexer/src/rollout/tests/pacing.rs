//! Whose turn it is.

use std::time::Duration;

use hubside_testhub::ocm;
use serde_json::{Value, json};

use crate::rollout::{
    report,
    tests::{ADDON, GRACE, HOUR, Hub, strategy},
};

fn progressive(fields: Value) -> Value {
    strategy("Progressive", fields)
}

fn per_group(fields: Value) -> Value {
    strategy("ProgressivePerGroup", fields)
}

#[test]
fn each_strategy_hands_out_in_its_order() {
    /// The clusters that finish, or `wait` for two hours to pass, and then those that have the new config.
    type Steps = &'static [(&'static str, &'static str)];
    let canary = json!([{ "groupName": "canary" }, { "groupIndex": 2 }, { "groupName": "absent" }]);
    let cases: [(&str, &[&str], Value, Steps); 9] = [
        ("all at once", &["ab", "c"], Value::Null, &[("", "abc")]),
        (
            "a window slides by name",
            &["ed", "cba"],
            progressive(json!({ "maxConcurrency": 2 })),
            &[("", "ab"), ("b", "abc"), ("c", "abcd"), ("ad", "abcde")],
        ),
        (
            "mandatory groups go whole, by index, and the share is of the rest",
            &["ab", "canary:ef", "c"],
            progressive(json!({ "maxConcurrency": "50%", "mandatoryDecisionGroups": canary })),
            &[("", "ef"), ("e", "ef"), ("f", "cef"), ("c", "acef"), ("a", "abcef")],
        ),
        (
            "a timeout halts until that cluster finishes",
            &["abcd"],
            progressive(json!({ "maxConcurrency": 2, "progressDeadline": "1h" })),
            &[("wait", "ab"), ("b", "ab"), ("a", "abcd")],
        ),
        (
            "a tolerated timeout frees its place",
            &["abcde"],
            progressive(json!({ "maxConcurrency": 1, "progressDeadline": "1h", "maxFailures": "21%" })),
            &[("wait", "ab"), ("wait", "abc"), ("wait", "abc")],
        ),
        (
            "a mandatory group tolerates no timeout",
            &["a", "canary:b"],
            progressive(
                json!({ "mandatoryDecisionGroups": canary, "progressDeadline": "1h", "maxFailures": 9 }),
            ),
            &[("wait", "b"), ("b", "ab")],
        ),
        (
            "timeouts count for each group",
            &["a", "bcd", "e"],
            per_group(json!({ "progressDeadline": "1h", "maxFailures": 1 })),
            &[("wait", "abcd"), ("d", "abcd"), ("wait", "abcd"), ("c", "abcde")],
        ),
        (
            "a soak keeps the place",
            &["ab"],
            progressive(json!({ "maxConcurrency": 1, "minSuccessTime": "1h" })),
            &[("wait", "a"), ("a", "a"), ("wait", "ab")],
        ),
        (
            "a mistake hands out nothing",
            &["a"],
            per_group(json!({ "minSuccessTime": "1d" })),
            &[("wait", "")],
        ),
    ];
    for (name, groups, strategy, steps) in cases {
        let mut hub = Hub::steady(groups, &strategy);
        hub.publish("2");
        for (step, given) in steps {
            if *step == "wait" {
                hub.pass(2 * HOUR);
            } else {
                hub.finish(step);
            }
            assert_eq!(hub.given("2"), *given, "{name}, after {step:?}");
        }
    }
}

#[test]
fn a_hand_out_counts_before_the_watch_shows_it() {
    let mut hub = Hub::steady(&["bc"], &ocm::progressive(1, "1h"));
    hub.install("a");
    hub.settle();
    hub.lags = true;
    hub.publish("2");
    hub.decide("ns/p", 0, "abc");
    hub.settle();
    assert_eq!(hub.given("2"), "b");
    hub.lags = false;
    hub.catch_up();
    hub.finish("b");
    assert_eq!(hub.given("2"), "ab");
}

#[test]
fn a_forbidden_hand_out_backs_off_and_keeps_its_place() {
    let mut hub = Hub::steady(&["bc"], &ocm::progressive(1, "1h"));
    hub.edit_addon(&ocm::rollout("next", "ns/p", &ocm::progressive(1, "1h")));
    let pauses = [true, true, false].map(|is_forbidden| {
        hub.with(|rollout, fleet, now| {
            let update = rollout.update(&"b".into(), fleet).unwrap();
            rollout.sending(&update, fleet, now);
            rollout.failed(&update, is_forbidden, now);
            rollout.awaits(&update.of, now).unwrap_or_default().as_secs()
        })
    });
    assert_eq!(pauses, [5, 10, 0]);
    hub.install("a");
    hub.decide("ns/p", 0, "abc");
    assert_eq!(hub.with(|rollout, _, _| ["a", "b"].map(|c| rollout.is_admitted(&c.into()))), [false, true]);
}

#[test]
fn a_timeout_frees_no_place_while_its_completion_is_unseen() {
    let fields =
        json!({ "maxConcurrency": 1, "progressDeadline": "1m", "maxFailures": 1, "minSuccessTime": "1h" });
    let mut hub = Hub::steady(&["ab"], &progressive(fields));
    hub.publish("2");
    hub.lags = true;
    hub.finish("a");
    hub.pass(Duration::from_mins(2));
    assert_eq!(hub.given("2"), "a", "a is soaking");
}

#[test]
fn a_cluster_that_joins_a_halt_gets_the_known_good_config_and_a_fix_gets_a_new_deadline() {
    let mut hub = Hub::steady(&["cd"], &ocm::progressive(2, "1h"));
    hub.publish("2");
    hub.finish("d");
    hub.pass(2 * HOUR);
    hub.install("a");
    hub.decide("ns/p", 0, "acd");
    hub.settle();
    assert_eq!([hub.given("1"), hub.given("2")], ["a", "cd"]);
    assert_eq!(hub.condition("a", "Configured")["status"], "True", "or its agent is not rendered");
    hub.finish("a");
    assert_eq!(hub.condition("a", "Configured")["status"], "False");
    assert_eq!(
        hub.verdict(),
        "halted: c (mca and work configs mismatch) timed out, and maxFailures allows 0"
    );
    hub.publish("3");
    assert_eq!(hub.given("3"), "ac");
    assert_eq!(
        hub.message(0),
        "selected clusters 3. configured addons 2/3 progressing..., 0 failed 0 timeout."
    );
}

#[test]
fn the_last_placement_wins_and_a_cluster_that_leaves_it_has_a_grace_period() {
    let mut hub = Hub::steady(&["ab"], &Value::Null);
    hub.decide("ns/late", 0, "b");
    let own = json!([{ "resource": "configmaps", "namespace": "default", "name": "late" }]);
    let listed =
        json!([{ "namespace": "ns", "name": "p" }, { "namespace": "ns", "name": "late", "configs": own }]);
    hub.edit_addon(&json!({ "spec": { "installStrategy": { "placements": listed } } }));
    hub.settle();
    assert_eq!(hub.given("1"), "a");
    assert!(hub.message(0).starts_with("selected clusters 2. configured addons 1/1 completed"));

    hub.decide("ns/late", 0, "");
    hub.pass(GRACE / 2);
    hub.decide("ns/late", 1, "b");
    hub.pass(GRACE);
    hub.decide("ns/late", 1, "");
    hub.pass(GRACE / 2);
    assert_eq!(hub.given("1"), "a");
    hub.pass(GRACE / 2);
    assert_eq!(hub.given("1"), "ab");

    hub.decide("ns/p", 0, "a");
    hub.pass(GRACE);
    hub.publish("2");
    assert_eq!(hub.given("1"), "b", "no placement selects it");
}

#[test]
fn one_change_concerns_two_clusters_of_a_large_fleet() {
    let fleet: String = ('\u{4e00}'..).take(100).collect();
    let mut hub = Hub::steady(&[&fleet], &ocm::progressive(20, "1h"));
    hub.publish("2");
    hub.with(|rollout, _, _| rollout.take_changed());
    hub.deploy("\u{4e00}", true);
    assert!(hub.write(&"\u{4e00}".into()));
    assert_eq!(hub.with(|rollout, _, _| rollout.take_changed()).len(), 2, "it, and the next in line");
}

#[test]
fn the_report_says_what_a_rollout_waits_for() {
    let fields = json!({ "mandatoryDecisionGroups": [{ "groupName": "canary" }], "minSuccessTime": "1h" });
    let mut hub = Hub::steady(&["abcde", "canary:f"], &per_group(fields));
    assert_eq!(hub.verdict(), "completed: every cluster has applied the configs");
    hub.publish("2");
    hub.deploy("f", false);
    hub.settle();
    let awaited = "waiting in mandatory group 1 (canary) for f (work is not ready) to apply the configs";
    assert_eq!(hub.verdict(), format!("progressing: {awaited}"));
    hub.pass(HOUR);
    assert_eq!(hub.verdict(), format!("stalled: no cluster has moved for over 30 minutes: {awaited}"));
    hub.finish("f");
    hub.pass(HOUR * 3 / 4);
    assert!(
        hub.verdict()
            .starts_with("progressing: waiting in mandatory group 1 (canary) for f to soak, until 2")
    );
    hub.pass(HOUR);
    assert!(
        hub.verdict().starts_with("progressing: waiting in group 0 for a, b, c and 2 more (a: mca and work")
    );
}

#[test]
fn a_rollout_with_only_tolerated_timeouts_left_has_halted() {
    let mut hub = Hub::steady(&["ab"], &strategy("All", json!({ "progressDeadline": "1h" })));
    hub.publish("2");
    hub.finish("a");
    hub.pass(2 * HOUR);
    assert_eq!(
        hub.verdict(),
        "halted: b (mca and work configs mismatch) timed out, and no other cluster is left to do"
    );
}

#[test]
fn the_waves_are_the_order_that_the_rollout_then_takes() {
    let fields = json!({ "maxConcurrency": 2, "mandatoryDecisionGroups": [{ "groupIndex": 1 }] });
    let mut hub = Hub::steady(&["dcba", "efg", "h"], &progressive(fields.clone()));
    hub.edit_addon(&ocm::rollout("next", "ns/p", &progressive(fields)));
    #[expect(clippy::redundant_closure_for_method_calls, reason = "the method is not general over lifetimes")]
    let waves = hub.read(|fleet| report::of_objects(fleet, &ADDON, hub.now.time, |found| found.waves()));
    let waves: Vec<String> = waves.unwrap().iter().map(|wave| wave.clusters.concat()).collect();
    assert_eq!(waves, ["efg", "ab", "cd", "h"]);
    hub.publish("2");
    let mut expected = Vec::new();
    for wave in waves {
        expected.extend(wave.chars());
        expected.sort_unstable();
        assert_eq!(hub.given("2"), String::from_iter(&expected));
        hub.finish(&wave);
    }
}
