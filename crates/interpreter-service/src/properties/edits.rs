//! Recorded JSON with a few awkward edits, as a strategy.

use std::cell::{Cell, RefCell};

use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner, contextualize_config},
};
use serde_json::Value;

/// Gives `check` edited `samples`. It panics on a finding, and otherwise says whether its input was valid.
pub(super) fn search(samples: &[Value], check: impl FnMut(&str) -> bool) {
    let tokens =
        vec!["{", "}", "[", "]", ",", ":", "\"", "\\", "\\ud800", "\\u0041", "null", "e999", ".0", "-"];
    let typo = option::weighted(0.15, (any::<Index>(), select(tokens)));
    let inputs =
        (any::<Index>(), vec((any::<Index>(), value()), 1..4), typo).prop_map(|(sample, edits, typo)| {
            let mut sample = sample.get(samples).clone();
            for (place, new) in edits {
                let place = place.get(&pointers(&sample)).clone();
                *sample.pointer_mut(&place).unwrap() = new;
            }
            let mut text = sample.to_string();
            if let Some((place, token)) = typo {
                text.insert_str(text.floor_char_boundary(place.index(text.len())), token);
            }
            text
        });
    let config = ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let (check, outcomes) = (RefCell::new(check), [Cell::new(0), Cell::new(0)]);
    let searched = TestRunner::new(contextualize_config(config)).run(&inputs, |text| {
        outcomes[usize::from(check.borrow_mut()(&text))].update(|count| count + 1);
        Ok(())
    });
    searched.unwrap();
    assert!(outcomes.iter().all(|count| count.get() > 0), "invalid and valid inputs: {outcomes:?}");
}

/// The JSON pointer of `value`, and of all that is in it.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, _)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name.replace('~', "~0").replace('/', "~1"), member))
            .collect(),
        _ => Vec::new(),
    };
    let inner = children
        .into_iter()
        .flat_map(|(step, child)| pointers(child).into_iter().map(move |rest| format!("/{step}{rest}")));
    inner.chain([String::new()]).collect()
}

fn value() -> impl Strategy<Value = Value> {
    let texts =
        vec!["", "-1", "True", "1e999999999", "8Ei", "0.1n", "9999-12-31T23:59:59-23:59", "\0\"\\\u{1f600}"];
    let edges = vec![0, -1, i32::MAX.into(), i32::MIN.into(), 1 << 31, (1 << 53) + 1, i64::MAX, i64::MIN];
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(edges).prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        select(texts).prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 8, 2, |inner| {
        let names = select(vec!["", "1", "a/b", "~0", "é\n", "kind", "name", "replicas", "status"]);
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(names, inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}
