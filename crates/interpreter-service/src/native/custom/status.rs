//! A custom kind's status and health, by Kubernetes' conventions for conditions and `observedGeneration`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use smol_str::SmolStr;

use super::{Declared, Scale, StatusSchema};
use crate::{
    api::{answer::Answer, error::Error, go_json, patch::Patch, request::Request},
    native::{
        Outcome, conditions, counters,
        object::{self, Fields, Member, Object, TEMPLATE_GENERATION, Unread},
        path::Source,
        status::Status,
    },
};

/// The field that we add to a member's reflected status. It holds [`Generations`].
pub(crate) const MARK: &str = "hubside";
const OBSERVED: &str = "observedGeneration";
/// More than any status has. Each is looked up in every member.
const MAX_COUNTS: usize = 64;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Generations {
    generation: i64,
    resource_template_generation: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition<'a> {
    r#type: SmolStr,
    status: SmolStr,
    #[serde(borrow)]
    observed_generation: Option<&'a RawValue>,
}

/// Some kinds write a generation as text. What is no number, such as a hash, says nothing.
fn number(json: Option<&RawValue>) -> Option<i64> {
    json?.get().trim_matches('"').parse().ok()
}

pub(super) fn reflect(object: &Source<'_>) -> Outcome {
    let mut status = Status::copy_of(&object.get::<Fields<'_>>("status")?.unwrap_or_default());
    let generation = object.get("metadata.generation")?.unwrap_or_default();
    status.set(
        MARK,
        &Generations {
            generation,
            resource_template_generation: object.template_generation()?.unwrap_or_default(),
        },
    )?;
    status.report()
}

pub(super) fn reflect_script() -> String {
    format!(
        r#"function ReflectStatus(object)
  local metadata, status = object.metadata or {{}}, object.status or {{}}
  status.{MARK} = {{
    generation = metadata.generation or 0,
    resourceTemplateGeneration = tonumber((metadata.annotations or {{}})["{TEMPLATE_GENERATION}"] or "0"),
  }}
  return status
end
"#
    )
}

/// What a status says of an object of this generation.
struct Verdict {
    is_current: bool,
    is_well: bool,
}

impl Verdict {
    fn of(status: &Fields<'_>, generation: i64, schema: &StatusSchema) -> Result<Self, Error> {
        let conditions: Vec<Condition<'_>> = status.read("conditions", "status")?;
        let find = |name| conditions.iter().rfind(|condition| condition.r#type == name);
        let ready = find("Ready").or_else(|| find("Available"));
        let observed = [status.get(OBSERVED), ready.and_then(|ready| ready.observed_generation)];
        // Until its controller has written something, it is not known to be well.
        let has_reported = !conditions.is_empty()
            || (schema.conditions != Declared::Yes && status.iter().any(|(name, _)| name != MARK));
        Ok(Self {
            is_current: observed.into_iter().filter_map(number).all(|observed| observed >= generation),
            is_well: find("Stalled").is_none_or(|stalled| stalled.status != "True")
                && ready.map_or(has_reported, |ready| ready.status == "True"),
        })
    }
}

pub(super) fn health(request: &Request<'_>, schema: &StatusSchema) -> Outcome {
    let Object::<Unread, Fields<'_>> { metadata, status, .. } = Object::of(request)?;
    let Verdict { is_current, is_well } = Verdict::of(&status, metadata.generation, schema)?;
    Ok(Answer::Healthy(is_current && is_well))
}

pub(super) fn health_script(schema: &StatusSchema) -> String {
    let reported = if schema.conditions == Declared::Yes { "found" } else { "status" };
    format!(
        r#"function InterpretHealth(object)
  local generation, status, found = (object.metadata or {{}}).generation or 0, object.status or {{}}, {{}}
  for _, condition in ipairs(status.conditions or {{}}) do found[condition.type or ""] = condition end
  local function is_behind(observed) return (tonumber(observed or "") or generation) < generation end
  local ready = found.Ready or found.Available
  if is_behind(status.observedGeneration) or (found.Stalled and found.Stalled.status == "True") then return false end
  if ready then return ready.status == "True" and not is_behind(ready.observedGeneration) end
  return next({reported}) ~= nil
end
"#
    )
}

/// The status of the member that is worst off, with the members' counts summed and the worst of each condition.
pub(super) fn aggregate(request: &Request<'_>, schema: &StatusSchema, scale: Option<&Scale>) -> Outcome {
    let Object::<Unread, Fields<'_>> { metadata, status: own, .. } = Object::of(request)?;
    let members: Vec<Member<Fields<'_>>> = object::members(request)?;
    let (mut is_current, mut ranked) = (!members.is_empty(), Vec::new());
    for member in &members {
        let sent: Generations = member.read(MARK)?;
        let status = member.status.as_ref().filter(|status| status.iter().any(|(name, _)| name != MARK));
        let verdict = status.map(|status| Verdict::of(status, sent.generation, schema)).transpose()?;
        is_current &= verdict.as_ref().is_some_and(|verdict| verdict.is_current)
            && sent.resource_template_generation >= metadata.generation;
        ranked.extend(verdict.map(|verdict| verdict.is_well).zip(status));
    }
    let worst = ranked.into_iter().min_by_key(|&(is_well, _)| is_well).map(|(_, status)| status);
    if worst.is_none() && own.iter().next().is_none() && schema.has_required_fields {
        return Ok(Answer::Patch(Patch::default()));
    }
    let shown = worst.unwrap_or(&own);
    let mut status = Status::copy_of(shown);
    status.remove(MARK);
    if members.len() != 1 || worst.is_none() {
        sum_counts(&mut status, shown, &members, scale)?;
    }

    let behind = number(own.get(OBSERVED)).filter(|&own| own < metadata.generation);
    let observed =
        if is_current { metadata.generation } else { behind.unwrap_or(metadata.generation - 1).max(0) };
    // Even 0 is written, as Helm takes a status without an observed generation for a current one.
    let written = shown.get(OBSERVED).map(|json| json.get().starts_with('"'));
    match schema.generation.as_deref().map(|declared| declared == "string").or(written) {
        Some(true) => status.set(OBSERVED, &observed.to_string())?,
        Some(false) => status.set(OBSERVED, &observed)?,
        None => {}
    }
    if members
        .iter()
        .any(|member| member.status.as_ref().is_some_and(|status| status.get("conditions").is_some()))
    {
        status.set("conditions", &conditions::worst(&members, observed)?)?;
    } else if shown.get("conditions").is_some() {
        status.set("conditions", &[(); 0])?;
    }
    status.replace_exactly(&own)
}

/// Sums the scale subresource's count, and each field beside it with a name such as `readyReplicas`.
fn sum_counts(
    status: &mut Status,
    shown: &Fields<'_>,
    members: &[Member<Fields<'_>>],
    scale: Option<&Scale>,
) -> Result<(), Error> {
    let path = scale.and_then(|scale| scale.status.strip_prefix("status."));
    let is_count = |name: &str, value: &RawValue| {
        let is_bound = name.starts_with("min") || name.starts_with("max");
        let is_named = name == "replicas" || (name.ends_with("Replicas") && !is_bound) || Some(name) == path;
        is_named && value.get().parse::<i32>().is_ok()
    };
    let fields = object::reported(members).chain([shown]).flat_map(Fields::iter);
    let names: BTreeSet<_> =
        fields.filter(|(name, value)| is_count(name, value)).map(|(name, _)| name).collect();
    if names.len() > MAX_COUNTS {
        return Err(Error::Invalid(format!("the members have over {MAX_COUNTS} kinds of count")));
    }
    for name in names {
        status.set(name, &counters::sum(name, members)?)?;
    }

    let Some((parent, rest)) = path.and_then(|path| path.split_once('.')) else { return Ok(()) };
    let pointer = format!("/{}", rest.replace('.', "/"));
    let tree =
        |status: &Fields<'_>| status.get(parent).map_or(Ok(Value::Null), |json| go_json::read(json, parent));
    let (mut total, mut merged) = (0_i64, tree(shown)?);
    for reported in object::reported(members) {
        total = total.saturating_add(tree(reported)?.pointer(&pointer).and_then(Value::as_i64).unwrap_or(0));
    }
    if let Some(count) = merged.pointer_mut(&pointer) {
        *count = total.into();
        status.set(parent, &merged)?;
    }
    Ok(())
}
