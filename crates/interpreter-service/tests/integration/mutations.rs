//! Fuzzes the webhook with damaged copies of the recorded requests.
//!
//! `FUZZ_SECONDS=600 cargo test -p interpreter-service mutations` goes on to further seeds.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    recorded::cases,
    webhook::{Webhook, apply, body},
};

const SEEDS: u64 = 1500;

/// Replaces one value somewhere below `value`.
fn damage_value(rng: &mut Rng, value: &mut Value) {
    let child = match value {
        Value::Object(members) if rng.u8(..5) > 0 => rng.choice(members.values_mut()),
        Value::Array(elements) if rng.u8(..5) > 0 => rng.choice(elements.iter_mut()),
        _ => None,
    };
    if let Some(child) = child {
        return damage_value(rng, child);
    }
    let numbers =
        [json!(0), json!(-1), json!(1.5), json!(i32::MAX), json!(i64::MIN), json!(u64::MAX), json!(1e300)];
    let texts = ["", "\0/~\"", "9e999", "-8Ei", "9999-12-31T23:59:59-23:59", "0000-01-01T00:00:00Z"];
    let shapes = [Value::Null, json!(true), json!({}), json!([]), json!([null]), json!([value, value])];
    *value = match rng.u8(..4) {
        0 => rng.choice(numbers).unwrap(),
        1 => json!(rng.choice(texts)),
        _ => rng.choice(shapes).unwrap(),
    };
}

fn damage_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..bytes.len());
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes[at] = rng.u8(..),
        2 => drop(bytes.remove(at)),
        _ => drop(
            bytes.splice(at..at, rng.choice(["\\", "\\ud800", "\"", "[", "}", "e999", " "]).unwrap().bytes()),
        ),
    }
}

#[test]
fn a_damaged_request_gets_a_well_formed_reply_and_any_patch_applies() {
    let (webhook, cases) = (Webhook::start(&[]), cases());
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let (mut answered, mut failed) = (0, 0);
    for seed in (0..).take_while(|seed| *seed < SEEDS || Instant::now() < deadline) {
        let rng = &mut Rng::with_seed(seed);
        let mut request = rng.choice(&cases).unwrap()["request"].clone();
        for part in ["object", "observedObject", "aggregatedStatus"] {
            if let Some(value) = request.get_mut(part).filter(|_| rng.u8(..4) > 0) {
                damage_value(rng, value);
            }
        }
        let response = webhook.try_ask(&request).unwrap_or_else(|error| panic!("seed {seed}: {error:#}"));
        if response["successful"] == true {
            apply(&request["object"], &response);
            answered += 1;
        } else {
            assert!(
                response["status"]["message"].as_str().is_some_and(|text| !text.is_empty()),
                "seed {seed}"
            );
            failed += 1;
        }

        let mut bytes = body(&request).into_bytes();
        damage_bytes(rng, &mut bytes);
        let reply = webhook.post(&bytes).unwrap_or_else(|error| panic!("seed {seed}: {error:#}"));
        assert!(matches!(reply.status, 200 | 400), "seed {seed}: {reply:?}");
    }
    println!("{answered} answered, {failed} failed");
    assert!(answered > SEEDS / 10 && failed > SEEDS / 10);
    assert!(!webhook.log().contains("panicked"));
}
