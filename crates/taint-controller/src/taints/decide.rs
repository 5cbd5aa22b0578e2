//! Which health taints a cluster should have.

use std::time::Duration;

use hubside_core::{
    clock::after,
    object::Object,
    ocm::{NO_SELECT, Taint},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{brake::Brake, history::History, hold::Hold, patch};
use crate::{
    api::{
        cluster::{Availability, Cluster},
        taint::HealthTaint,
    },
    cli::Protection,
    leases::heartbeats::Heartbeat,
};

/// What a decision reads besides the cluster.
#[derive(Debug)]
pub(crate) struct Inputs {
    pub(crate) protection: Protection,
    pub(crate) history: History,
    /// `None` without `--brake-threshold`.
    pub(crate) brake: Option<Brake>,
    pub(crate) heartbeat: Option<Heartbeat>,
}

#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) taints: Vec<HealthTaint>,
    pub(crate) why: &'static str,
    /// Empty if `taints` are what OCM would choose.
    pub(crate) holds: Vec<Hold>,
    /// `None` if the cluster has `taints` already.
    pub(crate) patch: Option<Value>,
}

/// OCM's rule: the taint that goes with the Available condition, and that condition in words.
pub(super) fn wanted(cluster: &Cluster) -> (Option<HealthTaint>, &'static str) {
    match cluster.availability() {
        Some(Availability::True) => (None, "Available is True"),
        Some(Availability::False) => (Some(HealthTaint::Unavailable), "Available is False"),
        Some(Availability::Unknown) => (Some(HealthTaint::Unreachable), "Available is Unknown"),
        None => (Some(HealthTaint::Unreachable), "there is no Available condition"),
    }
}

/// `None` for a cluster that is left alone: one that is unreadable or being deleted.
///
/// A protection only ever leaves out a change that OCM's rule calls for. So it undoes no other writer's change,
/// and cannot fight a stock controller.
pub(crate) fn decide(object: &Object<Cluster>, inputs: &Inputs, now: Timestamp) -> Option<Decision> {
    let cluster = object.view.as_ref().ok().filter(|_| !object.deleting)?;
    let (wanted, why) = wanted(cluster);
    let missing = wanted.filter(|wanted| !cluster.health_taints().any(|taint| taint == *wanted));
    let is_unwanted = |taint: &Taint| HealthTaint::of(taint).is_some_and(|taint| Some(taint) != wanted);
    let unwanted = cluster.taints.iter().map(|taint| &taint.fields).find(|taint| is_unwanted(taint));

    let mut holds = missing.map(|taint| holds_on_adding(taint, cluster, inputs, now)).unwrap_or_default();
    let add = missing.filter(|_| holds.is_empty());
    holds.extend(unwanted.and_then(|taint| hold_on_removing(taint, wanted.is_none(), inputs, now)));
    let removes = unwanted.is_some() && holds.is_empty();

    let kept = cluster.health_taints().filter(|taint| !removes || Some(*taint) == wanted);
    let mut taints: Vec<_> = kept.chain(add).collect();
    taints.dedup();
    let patch = (removes || add.is_some()).then(|| {
        let add = add.map(|taint| Taint::new(taint.key(), NO_SELECT));
        patch::taints(object, |taint| !(removes && is_unwanted(taint)), add)
    });
    Some(Decision { taints, why, holds, patch })
}

fn holds_on_adding(taint: HealthTaint, cluster: &Cluster, inputs: &Inputs, now: Timestamp) -> Vec<Hold> {
    let Inputs { protection, history, brake, heartbeat } = *inputs;
    let delay = delay("--taint-after", "holds the taint", protection.taint_after, history, now);
    let brake = brake.filter(|_| taint == HealthTaint::Unreachable);
    let braked = brake.and_then(|brake| brake.hold(cluster, history, heartbeat, now));
    delay.filter(|_| !history.is_new).into_iter().chain(braked).collect()
}

fn hold_on_removing(taint: &Taint, is_available: bool, inputs: &Inputs, now: Timestamp) -> Option<Hold> {
    let Inputs { protection, history, .. } = *inputs;
    if is_available {
        return delay("--untaint-after", "keeps the taint", protection.untaint_after, history, now);
    }
    let does = "keeps the other taint of this outage";
    protection.keep_taints.then_some(Hold {
        flag: "--keep-taints",
        does,
        since: taint.time_added,
        until: None,
    })
}

fn delay(
    flag: &'static str,
    does: &'static str,
    delay: Duration,
    history: History,
    now: Timestamp,
) -> Option<Hold> {
    let until = after(history.since, SignedDuration::try_from(delay).unwrap_or(SignedDuration::MAX));
    (now < until).then_some(Hold { flag, does, since: Some(history.since), until: Some(until) })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::api::cluster::tests::{at, sample};

    /// The decision without any protection.
    fn as_ocm(object: &Object<Cluster>) -> Option<Decision> {
        let history = History::first_seen(object.view.as_ref().ok()?, at(0));
        decide(
            object,
            &Inputs { protection: Protection::default(), history, brake: None, heartbeat: None },
            at(0),
        )
    }

    /// Follows a cluster through `reports`, one a second: True, False, Unknown or no condition (`-`). Gives its
    /// taints after each: `a` for unavailable, `r` for unreachable, `2` for both. We restart at a small letter.
    fn follow(protection: Protection, brake: Option<Brake>, reports: &str) -> String {
        let (mut spec, mut history) = (json!({}), None::<History>);
        let step = |(second, report): (i64, char)| {
            let status = ["True", "False", "Unknown"]
                .into_iter()
                .find(|name| name.starts_with(report.to_ascii_uppercase()));
            let (object, now) = (sample(status, &spec), at(second));
            let cluster = object.view.as_ref().unwrap();
            let before = history.filter(|_| !report.is_lowercase());
            let history = *history
                .insert(before.map_or(History::first_seen(cluster, now), |old| old.next(cluster, now)));
            let decision =
                decide(&object, &Inputs { protection, history, brake, heartbeat: None }, now).unwrap();
            if let Some(mut patch) = decision.patch {
                spec = patch["spec"].take();
            }
            let written: Vec<_> = sample(status, &spec).view.unwrap().health_taints().collect();
            assert_eq!(written, decision.taints);
            match written[..] {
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
        let delays = Protection { taint_after, untaint_after, ..Protection::default() };
        let cases = [
            ("goes down and recovers", "TFFFFTTT", "....aaa."),
            ("flaps while untainted", "TFFFTUUUT", "........."),
            ("flaps while tainted", "FFFFTUTFTU", "...aaaaaaa"),
            ("goes between False and Unknown", "TFUFUF", "....ra"),
            ("is new", "-FTTTF", "raaa.."),
            ("loses its condition", "T----", "....r"),
            ("a restart only delays", "TFFfFFFTtTT", "......aaaa."),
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
    fn kept_taints_last_for_one_outage() {
        let keep = Protection { keep_taints: true, ..Protection::default() };
        assert_eq!(follow(keep, None, "TFUFuTU"), ".a222.r");
    }

    #[test]
    fn the_brake_holds_only_unreachable_and_only_for_a_cluster_that_was_available() {
        let mut brake = Brake::default();
        brake.engaged_since = Some(at(0));
        let slow_to_untaint = Protection { untaint_after: Duration::from_secs(9), ..Protection::default() };
        for (reports, want) in [("TUUu", "...."), ("-U", "rr"), ("TFU", ".ar"), ("FTUu", "aaaa")] {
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
            (
                "has both",
                Some("False"),
                json!([stamped(Silent), stamped(Down)]),
                Some(json!([stamped(Down)])),
            ),
            ("recovers", Some("True"), json!([stamped(Down), stamped(Down)]), Some(json!(null))),
            ("lookalikes stay", Some("True"), json!([valued, softer]), None),
            ("beside lookalikes", Some("False"), json!([valued]), Some(json!([valued, new(Down)]))),
        ];
        for (name, available, taints, want) in cases {
            let patch = as_ocm(&sample(available, &json!({"taints": taints}))).and_then(|found| found.patch);
            let precondition = json!({"uid": "u", "resourceVersion": "7"});
            assert_eq!(
                patch,
                want.map(|want| json!({"metadata": precondition, "spec": {"taints": want}})),
                "{name}"
            );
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
}
