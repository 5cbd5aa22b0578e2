use std::time::Duration;

use serde_json::json;

use super::*;
use crate::api::cluster::tests::{at, sample};

/// The decision without any protection.
fn as_ocm(object: &Object<Cluster>) -> Option<Verdict> {
    let history = History::first_seen(object.view.as_ref().ok()?, at(0));
    decide(object, &Inputs { protection: Protection::OFF, history, brake: None, heartbeat: None }, at(0))
}

/// Follows a cluster through `reports`, one a second: True, False, Unknown or no condition (`-`). Gives its
/// taints after each: `a` for unavailable, `r` for unreachable, `2` for both, `h` for only ours. We restart at a small letter.
fn follow(protection: Protection, brake: Option<Brake>, reports: &str) -> String {
    let (mut spec, mut history) = (json!({}), None::<History>);
    let step = |(second, report): (i64, char)| {
        let status = ["True", "False", "Unknown"]
            .into_iter()
            .find(|name| name.starts_with(report.to_ascii_uppercase()));
        let (object, now) = (sample(status, &spec), at(second));
        let cluster = object.view.as_ref().unwrap();
        let before = history.filter(|_| !report.is_lowercase());
        let history =
            *history.insert(before.map_or(History::first_seen(cluster, now), |old| old.next(cluster, now)));
        let verdict = decide(&object, &Inputs { protection, history, brake, heartbeat: None }, now).unwrap();
        if let Some(mut patch) = verdict.patch {
            spec = patch["spec"].take();
        }
        let written: Vec<_> = sample(status, &spec).view.unwrap().health_taints().collect();
        assert_eq!(written, verdict.taints);
        assert_eq!(sample(status, &spec).view.unwrap().is_held(), verdict.is_held);
        match written[..] {
            [] if verdict.is_held => 'h',
            [] => '.',
            [HealthTaint::Unavailable] => 'a',
            [HealthTaint::Unreachable] => 'r',
            _ => '2',
        }
    };
    (0..).zip(reports.chars()).map(step).collect()
}

#[test]
fn a_taint_follows_only_an_unbroken_stretch() {
    let (taint_after, untaint_after) = (Duration::from_secs(3), Duration::from_secs(2));
    let delays = Protection { taint_after, untaint_after, ..Protection::OFF };
    let cases = [
        ("goes down and recovers", "TFFFFTTT", ".hhhaaa."),
        ("flaps while untainted", "TFFFTUUUT", ".hhh.hhh."),
        ("flaps while tainted", "FFFFTUTFTU", "hhhaaaaaaa"),
        ("goes between False and Unknown", "TFUFUF", ".hhhra"),
        ("is new", "-FTTTF", "ra...h"),
        ("loses its condition", "T----", ".hhhr"),
        ("a restart only delays", "TFFfFFFTtTT", ".hhhhhaaaa."),
    ];
    for (name, reports, want) in cases {
        assert_eq!(follow(delays, None, reports), want, "{name}");
    }
}

#[test]
fn the_same_status_with_another_time_is_a_break_that_the_watch_missed() {
    let mut cluster = sample(Some("False"), &json!({})).view.unwrap();
    let history = History::first_seen(&cluster, at(0));
    assert_eq!(history.next(&cluster, at(9)).since, at(0));
    cluster.available.as_mut().unwrap().changed = Some(at(-3600));
    assert_eq!(history.next(&cluster, at(9)).since, at(9));
}

#[test]
fn a_cluster_that_still_has_its_first_taint_is_freed_at_once_after_a_restart() {
    for (added, want) in [(1, true), (500, false)] {
        let object = Object::<Cluster>::from_value(&json!({
                "metadata": {"name": "c", "creationTimestamp": at(0)},
                "spec": {"taints": [{"key": HealthTaint::Unreachable.key(), "effect": "NoSelect", "timeAdded": at(added)}]},
                "status": {"conditions": [{"type": hubside_core::ocm::AVAILABLE, "status": "True", "lastTransitionTime": at(900)}]},
            }))
            .unwrap();
        let history = History::first_seen(object.view.as_ref().unwrap(), at(900));
        let inputs = Inputs { protection: Protection::DEFAULT, history, brake: None, heartbeat: None };
        assert_eq!(decide(&object, &inputs, at(900)).unwrap().taints.is_empty(), want, "{added}");
    }
}

#[test]
fn kept_taints_last_for_one_outage() {
    let keep = Protection { keep_taints: true, ..Protection::OFF };
    assert_eq!(follow(keep, None, "TFUFuTU"), ".a222.r");
}

#[test]
fn the_brake_holds_only_unreachable_and_only_for_a_cluster_that_was_available() {
    let mut brake = Brake::default();
    brake.engaged_since = Some(at(0));
    let slow_to_untaint = Protection { untaint_after: Duration::from_secs(9), ..Protection::OFF };
    for (reports, want) in [("TUUu", ".hhh"), ("-U", "rr"), ("TFU", ".ar"), ("FTUu", "aaaa")] {
        assert_eq!(follow(slow_to_untaint, Some(brake), reports), want, "{reports}");
    }
}

fn new(own: HealthTaint) -> Value {
    json!({"key": own.key(), "effect": "NoSelect", "timeAdded": null})
}

fn stamped(own: HealthTaint) -> Value {
    json!({"key": own.key(), "value": "", "effect": "NoSelect", "timeAdded": "2026-01-02T03:04:05Z"})
}

#[test]
fn only_our_taints_change_and_a_second_pass_is_quiet() {
    use HealthTaint::{Unavailable as Down, Unreachable as Silent};
    let gpu = json!({"key": "gpu", "effect": "NoSelect", "futureField": [1]});
    let valued = json!({"key": Down.key(), "value": "drill", "effect": "NoSelect"});
    let softer = json!({"key": Down.key(), "effect": "PreferNoSelect"});
    let cases = [
        ("never reported", None, json!(null), Some(json!([new(Silent)]))),
        ("goes down", Some("False"), json!([gpu]), Some(json!([gpu, new(Down)]))),
        ("stays down", Some("False"), json!([stamped(Down), gpu, stamped(Down)]), None),
        ("swaps", Some("Unknown"), json!([stamped(Down), gpu]), Some(json!([gpu, new(Silent)]))),
        ("has both", Some("False"), json!([stamped(Silent), stamped(Down)]), Some(json!([stamped(Down)]))),
        ("recovers", Some("True"), json!([stamped(Down), stamped(Down)]), Some(json!(null))),
        ("lookalikes stay", Some("True"), json!([valued, softer]), None),
        ("beside lookalikes", Some("False"), json!([valued]), Some(json!([valued, new(Down)]))),
    ];
    for (name, available, taints, want) in cases {
        let patch = as_ocm(&sample(available, &json!({"taints": taints}))).and_then(|found| found.patch);
        assert_eq!(patch, want.map(|want| json!({"spec": {"taints": want}})), "{name}");
        assert!(
            patch.is_none_or(|patch| as_ocm(&sample(available, &patch["spec"])).unwrap().patch.is_none()),
            "{name}, again"
        );
    }
}

#[test]
fn a_deleting_or_unreadable_cluster_is_left_alone() {
    assert!(as_ocm(&Object { deleting: true, ..sample(None, &json!({})) }).is_none());
    assert!(as_ocm(&sample(None, &json!({"taints": "gpu"}))).is_none());
}
