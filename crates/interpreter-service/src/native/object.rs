//! Views of an object and of its members' statuses, generic over the fields that a handler reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::api::{error::Error, go_json, request::Request};

/// The annotation in which Karmada tells a member which generation of the template it was sent.
pub(super) const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";
/// Kubernetes' limit on any name.
const MAX_NAME_BYTES: usize = 253;
/// What the copies of one name may add to an answer.
const MAX_REPEATED_BYTES: usize = 4 << 20;

/// Checks a name that an answer repeats in each of its `entries`, where a long one would fill the memory.
pub(super) fn check_repeated(name: &str, entries: usize, what: &str) -> Result<(), Error> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::Invalid(format!("{what} is longer than {MAX_NAME_BYTES} bytes")));
    }
    if name.len() * entries > MAX_REPEATED_BYTES {
        return Err(Error::Invalid(format!("the answer would repeat {what} {entries} times")));
    }
    Ok(())
}

/// Stands for a part that the handler does not look at.
pub(super) type Unread = IgnoredAny;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object<Spec: Default, Status: Default = Unread> {
    pub(super) metadata: Metadata,
    pub(super) spec: Spec,
    pub(super) status: Status,
}

impl<'a, Spec: Default + Deserialize<'a>, Status: Default + Deserialize<'a>> Object<Spec, Status> {
    pub(super) fn of(request: &Request<'a>) -> Result<Self, Error> {
        go_json::read(request.object, "object")
    }
}

impl<Spec: Default> Object<Spec, Fields<'_>> {
    /// The hub's generation once it has members and all of them are current, or else the last that was.
    pub(super) fn observed_generation(&self, members: &[Member<Fields<'_>>]) -> Result<i64, Error> {
        let mut is_current = !members.is_empty();
        for member in members {
            is_current &= member.is_current(self.metadata.generation)?;
        }
        if is_current {
            Ok(self.metadata.generation)
        } else {
            self.status.read("observedGeneration", "object.status")
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub(super) name: SmolStr,
    pub(super) namespace: SmolStr,
    pub(super) generation: i64,
}

/// A template, of a pod or of a job.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WithSpec<Spec: Default> {
    pub(super) spec: Spec,
}

/// The spec of anything that makes pods.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WithTemplate<PodSpec: Default> {
    pub(super) template: WithSpec<PodSpec>,
}

/// The members of a JSON object, each still as text.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub(super) struct Fields<'a>(#[serde(borrow)] BTreeMap<SmolStr, &'a RawValue>);

impl<'a> Fields<'a> {
    pub(super) fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&SmolStr, &'a RawValue)> {
        self.0.iter().map(|(name, value)| (name, *value))
    }

    /// A member, or zero if it is absent. `what` names these fields in an error.
    pub(super) fn read<T: Default + Deserialize<'a>>(&self, name: &str, what: &str) -> Result<T, Error> {
        let Some(value) = self.get(name) else { return Ok(T::default()) };
        go_json::read(value, name).map_err(|error| Error::Invalid(format!("{what}.{error}")))
    }
}

/// Compares by text: two spellings of one value differ, which at worst costs a needless patch step.
impl PartialEq for Fields<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.iter().all(|(name, value)| other.get(name).map(RawValue::get) == Some(value.get()))
    }
}

/// What one member cluster reported.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member<Status> {
    #[serde(default)]
    pub(super) cluster_name: SmolStr,
    /// Karmada passes on no status from a member that refused the last update.
    pub(super) status: Option<Status>,
    #[serde(default)]
    pub(super) applied: bool,
    #[serde(default)]
    applied_message: SmolStr,
}

impl<Status> Member<Status> {
    /// Why the member refused the object, or its last update.
    pub(super) fn refusal(&self) -> Option<&str> {
        (self.status.is_none() && !self.applied && !self.applied_message.is_empty())
            .then_some(&*self.applied_message)
    }
}

pub(super) fn members<'a, Status: Deserialize<'a>>(
    request: &Request<'a>,
) -> Result<Vec<Member<Status>>, Error> {
    request.aggregated_status.map_or(Ok(Vec::new()), |members| go_json::read(members, "aggregatedStatus"))
}

/// The statuses of the members that have reported one.
pub(super) fn reported<Status>(members: &[Member<Status>]) -> impl Iterator<Item = &Status> {
    members.iter().filter_map(|member| member.status.as_ref())
}

impl<'a> Member<Fields<'a>> {
    /// Whether the member has observed its copy of this generation of the template.
    pub(super) fn is_current(&self, generation: i64) -> Result<bool, Error> {
        let is_settled = self.read::<i64>("observedGeneration")? >= self.read("generation")?;
        let is_latest = self.read::<i64>("resourceTemplateGeneration")? >= generation;
        Ok(self.status.is_some() && is_settled && is_latest)
    }

    /// A field of the member's status, or zero if either is absent.
    pub(super) fn read<T: Default + Deserialize<'a>>(&self, name: &str) -> Result<T, Error> {
        let Some(status) = &self.status else { return Ok(T::default()) };
        status
            .read(name, "status")
            .map_err(|error| Error::Invalid(format!("member {:?}: {error}", self.cluster_name)))
    }
}
