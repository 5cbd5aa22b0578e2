//! Lays a template's spec over the member's: the template's values win, and the member's additions stay.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Map, Value};

use super::{is_blank, items, owners::Owners};

/// Maps that `managedFields` record as a whole, so that they do not show who added an entry.
const ATOMIC_MAPS: [&str; 2] = ["nodeSelector", "requiredDuringSchedulingIgnoredDuringExecution"];
/// Lists that mean something else in another order.
const ORDERED: [&str; 3] = ["initContainers", "env", "envFrom"];

/// How the items of a list that admission may add to are matched up.
#[derive(Clone, Copy)]
enum Identity {
    Fields(&'static [&'static str]),
    Whole,
    Position,
}

/// `None` for a list that is one value, such as `args`.
fn identity(list: &str) -> Option<Identity> {
    Some(match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "schedulingGates"
        | "resourceClaims"
        | "claims"
        | "options"
        | "sysctls" => Identity::Fields(&["name"]),
        "volumeMounts" => Identity::Fields(&["mountPath"]),
        "volumeDevices" => Identity::Fields(&["devicePath"]),
        "ports" => Identity::Fields(&["containerPort", "protocol"]),
        "hostAliases" => Identity::Fields(&["ip"]),
        "topologySpreadConstraints" => Identity::Fields(&["topologyKey", "whenUnsatisfiable"]),
        "tolerations" => Identity::Fields(&["effect", "key", "operator", "value"]),
        "envFrom"
        | "readinessGates"
        | "matchExpressions"
        | "matchFields"
        | "accessModes"
        | "add"
        | "drop"
        | "supplementalGroups"
        | "preferredDuringSchedulingIgnoredDuringExecution"
        | "requiredDuringSchedulingIgnoredDuringExecution" => Identity::Whole,
        "nodeSelectorTerms" => Identity::Position,
        _ => return None,
    })
}

/// A merged spec, and what it took.
#[derive(Default)]
pub(super) struct Merged {
    pub(super) spec: Value,
    /// Whether the template adds, changes or removes anything.
    pub(super) has_change: bool,
    /// Whether that undoes what someone in the member cluster set.
    pub(super) overrules_member: bool,
    /// Whether something stays that either admission added or the template has dropped.
    pub(super) keeps_doubtful: bool,
}

/// A field's place: its name, its owners, and those of an atomic value that it lies in.
#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    owners: &'a Owners<'a>,
    atomic: Option<&'a Owners<'a>>,
}

pub(super) fn merge(desired: &Value, observed: &Value, owners: &Owners<'_>) -> Merged {
    let mut merged = Merged::default();
    merged.spec = merged.value(desired, observed, Place { name: "spec", owners, atomic: None });
    merged
}

impl Merged {
    fn value(&mut self, desired: &Value, observed: &Value, place: Place<'_>) -> Value {
        if desired == observed {
            return observed.clone();
        }
        if observed.is_null() {
            self.has_change |= !is_blank(desired);
            return desired.clone();
        }
        if desired.is_null() && !place.owners.has_karmadas_parts() {
            // If Karmada wrote it, the template has dropped it.
            self.has_change |= place.owners.is_karmadas();
            self.keeps_doubtful |= place.atomic.is_some_and(Owners::is_karmadas);
            return if place.owners.is_karmadas() { Value::Null } else { observed.clone() };
        }
        let is_atomic =
            !place.owners.has_karmadas_parts() && (observed.is_array() || ATOMIC_MAPS.contains(&place.name));
        let inner = Place { atomic: place.atomic.or(is_atomic.then_some(place.owners)), ..place };
        let merged = match (desired, observed) {
            (Value::Object(_) | Value::Null, Value::Object(members)) => {
                Some(self.object(desired, members, inner))
            }
            (Value::Array(_) | Value::Null, Value::Array(list)) => self.list(items(desired), list, inner),
            _ => None,
        };
        match merged {
            Some(merged) if desired.is_null() && is_blank(&merged) => Value::Null,
            Some(merged) => merged,
            None => {
                self.has_change = true;
                // The Pod's fix has a rule of its own for images.
                self.overrules_member |=
                    place.name != "image" && place.atomic.unwrap_or(place.owners).is_members();
                desired.clone()
            }
        }
    }

    fn object(&mut self, desired: &Value, observed: &Map<String, Value>, place: Place<'_>) -> Value {
        let new = desired.as_object().into_iter().flatten().filter(|(name, _)| !observed.contains_key(*name));
        let mut merged = Map::new();
        for name in observed.keys().chain(new.map(|(name, _)| name)) {
            let (owners, own) = (place.owners.field(name), observed.get(name).unwrap_or(&Value::Null));
            let value = self.value(&desired[name], own, Place { name, owners: &owners, ..place });
            if !value.is_null() {
                merged.insert(name.clone(), value);
            }
        }
        merged.into()
    }

    /// The member's items in their order, and then the template's new ones. `None` if they cannot be matched up.
    fn list(&mut self, desired: &[Value], observed: &[Value], place: Place<'_>) -> Option<Value> {
        let identity = identity(place.name)?;
        if matches!(identity, Identity::Position) && desired.len() != observed.len() {
            return None;
        }
        let key = |(position, item): (usize, &Value)| match identity {
            Identity::Fields(names) => {
                let fields = names.iter().filter_map(|&name| Some((name, item.get(name)?.clone())));
                fields.collect::<Value>().to_string()
            }
            Identity::Whole => item.to_string(),
            Identity::Position => position.to_string(),
        };
        let mut unmatched = BTreeMap::<_, VecDeque<_>>::new();
        for entry in desired.iter().enumerate() {
            unmatched.entry(key(entry)).or_default().push_back(entry.0);
        }
        let keys: Vec<_> = observed.iter().enumerate().map(key).collect();
        let partners: Vec<_> = keys.iter().map(|key| unmatched.get_mut(key)?.pop_front()).collect();
        if ORDERED.contains(&place.name) && !partners.iter().flatten().is_sorted() {
            return None;
        }

        let mut merged = Vec::new();
        for ((item, key), partner) in observed.iter().zip(&keys).zip(partners) {
            let owners = place.owners.item(key);
            merged.push(match partner {
                Some(at) => self.value(&desired[at], item, Place { name: "", owners: &owners, ..place }),
                None if owners.is_karmadas() => {
                    self.has_change = true;
                    continue;
                }
                None => {
                    self.keeps_doubtful |= place.atomic.is_some_and(Owners::is_karmadas);
                    item.clone()
                }
            });
        }
        let mut new: Vec<_> = unmatched.into_values().flatten().collect();
        new.sort_unstable();
        self.has_change |= !new.is_empty();
        merged.extend(new.into_iter().map(|at| desired[at].clone()));
        Some(merged.into())
    }
}
