//! Seeded runs of random events, with a watch that lags at times.

use fastrand::Rng;
use hubside_testhub::ocm;
use serde_json::json;

use crate::rollout::{
    placement::REGROUPING,
    tests::{GRACE, HOUR, Hub, clusters, strategy},
};

const FLEET: &str = "abcdefgh";

fn some_clusters(rng: &mut Rng) -> String {
    FLEET.chars().filter(|_| rng.u8(..3) == 0).collect()
}

#[test]
fn following_changes_gives_what_a_restart_would() {
    for seed in 0..15 {
        let mut rng = Rng::with_seed(seed);
        let mut hub = Hub::steady(&["abcd", "efgh"], &json!(null));
        for step in 0..30 {
            match rng.u8(..8) {
                0 => hub.publish(&step.to_string()),
                1 => hub.decide("ns/p", rng.usize(..3), &some_clusters(&mut rng)),
                2 => hub.pass(HOUR * rng.u32(..3) / 2),
                3 => {
                    let fields = json!({
                        "maxConcurrency": format!("{}%", rng.u8(..60)),
                        "maxFailures": rng.u8(..3),
                        "progressDeadline": "1h",
                        "minSuccessTime": format!("{}m", rng.u8(..2) * 45),
                        "mandatoryDecisionGroups": [{ "groupIndex": rng.u8(..5) }],
                    });
                    let r#type = ["All", "Progressive", "ProgressivePerGroup"][rng.usize(..3)];
                    hub.edit_addon(&ocm::rollout("main", "ns/p", &strategy(r#type, fields)));
                }
                4 => hub.lags = true,
                _ => hub.finish(&some_clusters(&mut rng)),
            }
            hub.settle();
        }
        hub.lags = false;
        hub.catch_up();
        hub.pass(GRACE.max(REGROUPING));
        let (followed, restarted) = (hub.rollout.take().unwrap(), hub.restarted());
        assert_eq!(followed.members, restarted.members, "seed {seed}");
        assert_eq!(followed.placements[0].pacer.counts, restarted.placements[0].pacer.counts, "seed {seed}");
        assert_eq!(hub.settle(), 0, "seed {seed}");
    }
}

#[test]
fn the_window_holds_whatever_the_order_of_joins_writes_and_events() {
    for seed in 0..25 {
        let mut rng = Rng::with_seed(seed);
        let window = rng.usize(1..4);
        let mut hub = Hub::steady(&["efgh"], &ocm::progressive(window, "None"));
        hub.install("abcd");
        hub.lags = true;
        hub.publish("2");
        for _ in 0..60 {
            let cluster = clusters(FLEET).nth(rng.usize(..FLEET.len())).unwrap();
            match rng.u8(..8) {
                0 => hub.catch_up(),
                1 => hub.decide("ns/p", 1, &FLEET[rng.usize(..4)..4]),
                2 => hub.edit(&cluster, json!({ "metadata": { "labels": { "edited": "yes" } } })),
                3 | 4 => hub.deploy(&cluster, true),
                _ => drop(hub.write(&cluster)),
            }
            let hashes = hub
                .installations
                .values()
                .map(|i| ["desiredConfig", "lastAppliedConfig"].map(|f| ocm::config_hash(i, f)));
            let under_way = hashes.filter(|[desired, applied]| *desired == "2" && *applied != "2").count();
            assert!(under_way <= window, "seed {seed}: {under_way} are under way");
        }
        hub.lags = false;
        hub.catch_up();
        hub.decide("ns/p", 1, "abcd");
        for _ in 0..=FLEET.len() {
            hub.finish(FLEET);
        }
        assert!(hub.message(0).contains("8/8 completed"), "seed {seed}: {}", hub.message(0));
    }
}
