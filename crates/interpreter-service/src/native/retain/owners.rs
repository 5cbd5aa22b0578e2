//! Who wrote each field of the member's copy, as its `managedFields` tell.
//!
//! What admission added is in no manager's entry. What admission rewrote stays in its writer's, so that
//! cannot be seen here.

use serde_json::Value;

use super::items;

/// The managers' entries, narrowed to one field and what lies under it.
#[derive(Clone, Default)]
pub(super) struct Owners<'a> {
    karmada: Vec<&'a Value>,
    member: Vec<&'a Value>,
}

impl<'a> Owners<'a> {
    /// The owners of the spec. `required` points to a field of the spec that only its creator sets. A creator
    /// that is not Karmada, as after an adoption, counts for neither side.
    pub(super) fn of_spec(observed: &'a Value, required: &str) -> Self {
        let mut owners = Self::default();
        for entry in items(&observed["metadata"]["managedFields"]) {
            let Some(spec) = entry["fieldsV1"].get("f:spec") else { continue };
            // A manager is named after its program: karmada-controller-manager or karmada-agent.
            if entry["manager"].as_str().is_some_and(|name| name.starts_with("karmada")) {
                owners.karmada.push(spec);
            } else if spec.pointer(required).is_none() {
                owners.member.push(spec);
            }
        }
        owners
    }

    pub(super) fn field(&self, name: &str) -> Self {
        self.child(&format!("f:{name}"))
    }

    /// `key` holds the fields that identify an item of a list.
    pub(super) fn item(&self, key: &str) -> Self {
        self.child(&format!("k:{key}"))
    }

    fn child(&self, step: &str) -> Self {
        let narrow = |entries: &[&'a Value]| entries.iter().filter_map(|entry| entry.get(step)).collect();
        Self { karmada: narrow(&self.karmada), member: narrow(&self.member) }
    }

    /// Whether an earlier template set this field, or something under it.
    pub(super) fn is_karmadas(&self) -> bool {
        !self.karmada.is_empty()
    }

    /// Whether Karmada's entry names parts of this field, as opposed to the field as a whole.
    pub(super) fn has_karmadas_parts(&self) -> bool {
        self.karmada.iter().any(|entry| entry.as_object().is_some_and(|parts| !parts.is_empty()))
    }

    /// Whether a controller or a person in the member cluster was the last to change this field.
    pub(super) fn is_members(&self) -> bool {
        self.karmada.is_empty() && !self.member.is_empty()
    }
}
