//! The scheduling fields of a pod spec, which both the template and a member's admission may add to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{Pair, unless_empty};
use crate::{
    api::error::Error,
    native::object::{Fields, TEMPLATE_GENERATION},
};

type Merged = Result<Option<Box<RawValue>>, Error>;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Toleration {
    key: SmolStr,
    operator: SmolStr,
    value: SmolStr,
    effect: SmolStr,
    #[serde(rename = "tolerationSeconds")]
    seconds: Option<i64>,
}

impl Toleration {
    /// The fields that an update may not change.
    fn identity(&self) -> [&str; 4] {
        [&self.key, &self.operator, &self.value, &self.effect]
    }
}

/// The member's tolerations with the template's seconds, and then the template's new ones.
pub(super) fn tolerations(spec: &Pair<'_>) -> Merged {
    let (desired, observed) = spec.read::<Vec<Toleration>>("tolerations")?;
    let (desired_json, mut merged) = spec.read::<Vec<&RawValue>>("tolerations")?;
    let (wanted, mut present) = (BTreeSet::from_iter(&desired), BTreeSet::from_iter(&observed));
    let not_wanted = observed.iter().enumerate().filter(|(_, toleration)| !wanted.contains(toleration));
    let mut replaceable: BTreeMap<_, _> =
        not_wanted.map(|(at, toleration)| (toleration.identity(), at)).collect();
    for (toleration, json) in desired.iter().zip(desired_json).filter(|(new, _)| present.insert(new)) {
        match replaceable.remove(&toleration.identity()) {
            Some(at) => merged[at] = json,
            None => merged.push(json),
        }
    }
    unless_empty(&merged)
}

/// Whether the member's copy was made from the template as it is now. Then all that it has more is the member's.
pub(super) fn is_same_generation(object: &Pair<'_>) -> Result<bool, Error> {
    let (desired, observed) =
        object.child("metadata")?.child("annotations")?.read::<SmolStr>(TEMPLATE_GENERATION)?;
    // Before Kubernetes 1.33, a Pod's generation is always 0.
    Ok(desired == observed && !matches!(&*desired, "" | "0"))
}

/// The member's gates, without those that a changed template lacks. With `may_add`, also the template's new ones.
pub(super) fn gates(spec: &Pair<'_>, is_same_generation: bool, may_add: bool) -> Merged {
    let (desired, mut gates) = spec.read::<Vec<BTreeMap<SmolStr, SmolStr>>>("schedulingGates")?;
    let wanted = BTreeSet::from_iter(&desired);
    gates.retain(|gate| is_same_generation || wanted.contains(gate));
    let present = BTreeSet::from_iter(&gates);
    let added = desired.iter().filter(|gate| may_add && !present.contains(gate));
    unless_empty(&gates.iter().chain(added).collect::<Vec<_>>())
}

/// The entries of both maps. Of two with one key, `second` has the one that counts.
pub(super) fn united<'a>(first: &Fields<'a>, second: &Fields<'a>) -> Merged {
    unless_empty(&first.iter().chain(second.iter()).collect::<BTreeMap<_, _>>())
}

/// The member's `affinity`, with the node affinity that the template has. With `only_narrow`, the member's
/// required terms stay, and gain the template's new expressions.
pub(super) fn affinity(spec: &Pair<'_>, only_narrow: bool) -> Merged {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let affinity = spec.child("affinity")?;
    let node = affinity.child("nodeAffinity")?;
    if node.desired.is_empty() {
        return Ok(spec.observed.get("affinity").map(RawValue::to_owned));
    }
    let narrowed = if only_narrow { narrowed(&node.child(REQUIRED)?)? } else { None };
    let mut desired = node.desired.clone();
    if let Some(required) = &narrowed {
        desired.set(REQUIRED, Some(required));
    }
    let (node, mut merged) = (united(&node.observed, &desired)?, affinity.observed.clone());
    merged.set("nodeAffinity", node.as_deref());
    unless_empty(&merged)
}

/// `None` if the member requires nothing, so that any terms are narrower.
fn narrowed(required: &Pair<'_>) -> Merged {
    type Term<'a> = BTreeMap<SmolStr, Vec<&'a RawValue>>;
    let (desired, mut terms) = required.read::<Vec<Term<'_>>>("nodeSelectorTerms")?;
    if terms.is_empty() {
        return Ok(None);
    }
    // Terms are alternatives, so only those at the same position can be matched up.
    if desired.len() == terms.len() {
        for (term, wanted) in terms.iter_mut().zip(desired) {
            for (list, expressions) in wanted {
                let list = term.entry(list).or_default();
                let mut present: BTreeSet<&str> = list.iter().map(|&expression| expression.get()).collect();
                list.extend(expressions.into_iter().filter(|&expression| present.insert(expression.get())));
            }
        }
    }
    unless_empty(&BTreeMap::from([("nodeSelectorTerms", terms)]))
}
