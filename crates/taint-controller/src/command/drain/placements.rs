//! Which placements have a cluster, and for how long each keeps it once it has a `NoSelect` taint.

use std::collections::{BTreeMap, HashMap};

use hubside_core::{
    cache::Store,
    object::{Key, Object},
};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use smol_str::SmolStr;

use crate::api::{
    cluster::after,
    placement::{Decision, Placement, Toleration, placement_of},
    taint::TaintFields,
};

/// How long a placement keeps a tainted cluster. Longer is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stay {
    Until(Timestamp),
    Always,
}

const NOT_AT_ALL: Stay = Stay::Until(Timestamp::MIN);

pub(super) struct Placements {
    placements: Store<Placement>,
    by_cluster: HashMap<SmolStr, Vec<Key>>,
}

impl Placements {
    pub(super) fn new(placements: Vec<Object<Placement>>, decisions: &[Object<Decision>]) -> Self {
        let mut all = Self { placements: Store::default(), by_cluster: HashMap::new() };
        all.placements.extend(placements);
        for decision in decisions {
            for cluster in decision.view.iter().flat_map(Decision::clusters) {
                all.by_cluster.entry(cluster.clone()).or_default().push(placement_of(decision));
            }
        }
        all
    }

    /// The placements whose decisions name `cluster`. One that is missing or unreadable tolerates nothing.
    pub(super) fn selecting(&self, cluster: &str, taint: &TaintFields) -> BTreeMap<Key, Stay> {
        let stay_in = |key: &Key| {
            let tolerations = &self.placements.get(key)?.view.as_ref().ok()?.spec.tolerations;
            tolerations.iter().map(|toleration| stay(toleration, taint)).max()
        };
        let keys = self.by_cluster.get(cluster).into_iter().flatten();
        keys.map(|key| (key.clone(), stay_in(key).unwrap_or(NOT_AT_ALL))).collect()
    }
}

/// As OCM's placement controller reads a toleration. There, a taint without a time is infinitely old.
fn stay(toleration: &Toleration, taint: &TaintFields) -> Stay {
    let Toleration { key, operator, value, effect, seconds } = toleration;
    let has_value = match operator.as_str() {
        "" | "Equal" => *value == taint.value,
        operator => operator == "Exists",
    };
    let matches =
        has_value && (key.is_empty() || *key == taint.key) && (effect.is_empty() || *effect == taint.effect);
    match (matches, seconds, taint.time_added) {
        (true, None, _) => Stay::Always,
        (true, Some(seconds @ 1..), Some(added)) => {
            Stay::Until(after(added, SignedDuration::from_secs(*seconds)))
        }
        _ => NOT_AT_ALL,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{
        cluster::tests::at,
        taint::{CORDONED, NO_SELECT},
    };

    #[test]
    fn a_toleration_must_match_in_key_value_and_effect_and_may_run_out() {
        let taint = TaintFields { time_added: Some(at(100)), ..TaintFields::new(CORDONED, NO_SELECT) };
        let cases = [
            (json!({"key": CORDONED}), Stay::Always),
            (json!({"operator": "Exists", "effect": "NoSelect"}), Stay::Always),
            (json!({"key": CORDONED, "tolerationSeconds": 30}), Stay::Until(at(130))),
            (json!({"key": CORDONED, "tolerationSeconds": i64::MAX}), Stay::Until(Timestamp::MAX)),
            (json!({"key": CORDONED, "tolerationSeconds": i64::MIN}), NOT_AT_ALL),
            (json!({"key": CORDONED, "value": "x"}), NOT_AT_ALL),
            (json!({"key": CORDONED, "effect": "NoSelectIfNew"}), NOT_AT_ALL),
            (json!({"key": "gpu", "operator": "Exists"}), NOT_AT_ALL),
        ];
        for (toleration, want) in cases {
            assert_eq!(
                stay(&serde_json::from_value(toleration.clone()).unwrap(), &taint),
                want,
                "{toleration}"
            );
        }
    }
}
