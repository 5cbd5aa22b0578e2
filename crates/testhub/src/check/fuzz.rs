//! A seeded mutation fuzzer. A target is a test that gives it samples, and a check that panics on a finding.
//!
//! A target tries the same few inputs on every run, unless `cargo xtask fuzz` asks for a time and a seed.

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

/// The variable that holds how long each target runs.
pub const SECONDS: &str = "FUZZ_SECONDS";
/// The variable that holds the seed.
pub const SEED: &str = "FUZZ_SEED";

const QUICK_INPUTS: usize = 500;
const MAX_KEPT: usize = 1000;
const MAX_KEPT_BYTES: usize = 8000;

/// Tries edits of `samples`, some of which insert one of `tokens`. `check` says whether an input was valid.
pub fn text(samples: &[&str], tokens: &[&str], check: impl FnMut(&str) -> bool) -> Result<()> {
    let samples: Vec<_> = samples.iter().map(ToString::to_string).collect();
    run(&samples, |rng, input, _| edit_text(rng, input, tokens), check)
}

/// Tries edits of JSON `samples`: mostly of their values, and sometimes of their text.
pub fn json(samples: &[Value], check: impl FnMut(&str) -> bool) -> Result<()> {
    let tokens =
        ["{", "}", "[", "]", ",", ":", "\"", "\\", "\\ud800", "\\u0041", "null", "e999", ".0", " ", "-"];
    let edit = |rng: &mut Rng, input: &str, other: &str| match serde_json::from_str(input) {
        Ok(mut value) if rng.u8(..8) > 0 => {
            edit_value(rng, &mut value, serde_json::from_str(other).unwrap_or_default());
            value.to_string()
        }
        _ => edit_text(rng, input, &tokens),
    };
    run(&samples.iter().map(Value::to_string).collect::<Vec<_>>(), edit, check)
}

/// Valid inputs are kept and edited further, which takes the search away from the samples.
fn run(
    samples: &[String],
    edit: impl Fn(&mut Rng, &str, &str) -> String,
    mut check: impl FnMut(&str) -> bool,
) -> Result<()> {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>()).transpose();
    let (seed, time) = (number(SEED)?.unwrap_or(1), number(SECONDS)?.map(Duration::from_secs));
    let (mut rng, start) = (Rng::with_seed(seed), Instant::now());
    let mut kept = samples.to_vec();
    let (mut tried, mut valid) = (0, 0);
    while tried < QUICK_INPUTS || time.is_some_and(|time| start.elapsed() < time) {
        let pool = if rng.u8(..4) == 0 { samples } else { &kept };
        let mut input = pool[rng.usize(..pool.len())].clone();
        for _ in 0..rng.u8(1..4) {
            let other = &kept[rng.usize(..kept.len())];
            input = edit(&mut rng, &input, other);
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| check(&input)));
        let is_valid = outcome.map_err(|_| anyhow!("seed {seed}, input {tried}: {input:?}"))?;
        tried += 1;
        valid += usize::from(is_valid);
        if is_valid && input.len() < MAX_KEPT_BYTES {
            if kept.len() > MAX_KEPT {
                kept.swap_remove(rng.usize(..kept.len()));
            }
            kept.push(input);
        }
    }
    println!("seed {seed}: {tried} inputs in {:.0?}, {valid} of them valid", start.elapsed());
    ensure!(0 < valid && valid < tried, "a search must find both valid and invalid inputs");
    Ok(())
}

fn edit_text(rng: &mut Rng, text: &str, tokens: &[&str]) -> String {
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    let end = text.ceil_char_boundary(start + rng.usize(..3));
    let middle = match rng.u8(..8) {
        0 => String::new(),
        1 => rng.char(..).to_string(),
        2 => text[start..end].repeat(1 << rng.u8(1..10)),
        3 | 4 => rng.digit(10).to_string(),
        _ => tokens[rng.usize(..tokens.len())].to_owned(),
    };
    [&text[..start], &middle, &text[end..]].concat()
}

fn edit_value(rng: &mut Rng, root: &mut Value, mut other: Value) {
    let new = if rng.bool() { awkward(rng) } else { pick(rng, &mut other).take() };
    match (pick(rng, root), rng.u8(..4)) {
        (Value::Array(items), 0 | 1) => items.insert(rng.usize(..=items.len()), new),
        (Value::Array(items), 2) => items.extend_from_within(..),
        (Value::Object(members), 0) => members.retain(|_, _| rng.u8(..4) > 0),
        (Value::Object(members), 1) => {
            let names = ["", "1", "a", "a/b", "~0", "é\n", "kind", "name", "replicas", "status"];
            members.insert(names[rng.usize(..names.len())].into(), new);
        }
        (place, 3) if rng.bool() => *place = json!([place.take()]),
        (place, _) => *place = new,
    }
}

/// Any value inside `value`, more likely a deep one.
fn pick<'a>(rng: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let length = value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len));
    let Some(length) = length.filter(|&length| length > 0 && rng.u8(..12) > 0) else { return value };
    let index = rng.usize(..length);
    let child = match value.as_object().and_then(|members| members.keys().nth(index)).cloned() {
        Some(name) => &mut value[name],
        None => &mut value[index],
    };
    pick(rng, child)
}

fn awkward(rng: &mut Rng) -> Value {
    let texts =
        ["", "-1", "True", "1e999999999", "8Ei", "0.1n", "9999-12-31T23:59:59-23:59", "\0\"\\\u{1f600}"];
    let edges = [0, -1, i32::MAX.into(), i32::MIN.into(), 1 << 31, (1 << 53) + 1, i64::MAX, i64::MIN];
    match rng.u8(..9) {
        0 => Value::Null,
        1 => json!({}),
        2 => json!([]),
        3 => rng.bool().into(),
        4 => edges[rng.usize(..edges.len())].into(),
        5 => (rng.u64(..) >> rng.u8(..64)).into(),
        6 => f64::from_bits(rng.u64(..)).into(),
        7 => (rng.f64() * 10_f64.powi(rng.i32(-9..25))).into(),
        _ => texts[rng.usize(..texts.len())].into(),
    }
}
