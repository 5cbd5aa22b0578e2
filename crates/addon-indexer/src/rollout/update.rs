//! Decides the one write that an installation's status needs: its configs and both conditions together.

use std::{borrow::Cow, sync::Arc};

use hubside_core::object::Object;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::{
    api::{CONFIGURED, ConditionView, Config, Installation, Reference, Work},
    metrics::{HAND_OUT, PROGRESS},
    rollout::{
        gate,
        progress::{self, COMPLETED},
        standing::Standing,
    },
};

const REFERENCES: &str = "/status/configReferences";
const CONDITIONS: &str = "/status/conditions";

/// What the rollout has for an installation.
pub(super) enum Offer<'a> {
    /// No placement selects its cluster, so its configs and `Configured` stay as they are.
    Nothing,
    /// It waits for its turn.
    Later,
    /// The list that it has already, or gets now.
    Configs(Cow<'a, [Config]>),
    /// The last known good list, as it has joined and it is not its turn.
    Meanwhile(Cow<'a, [Config]>),
    /// The last known good list, in an undo.
    Back(Cow<'a, [Config]>),
}

#[derive(Debug)]
pub(super) struct Update {
    /// The installation that this was decided on.
    pub(super) of: Arc<Object<Installation>>,
    /// The new list of configs, if it changes.
    pub(super) hand_out: Option<Vec<Config>>,
    /// Why, in words that the list follows.
    occasion: &'static str,
    references: Vec<Reference>,
    /// Those that change, each with whether its `lastTransitionTime` moves.
    conditions: Vec<(ConditionView, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Urgency {
    /// It gives the installation new configs.
    HandOut,
    /// Other clusters' turns or an agent may depend on it.
    Progress,
    /// It only says that the installation waits for its turn.
    Waiting,
    /// Only a message changes.
    Message,
}

pub(super) fn decide(
    of: &Arc<Object<Installation>>,
    offer: &Offer,
    standing: Option<&Standing>,
    works: &[&Work],
) -> Option<Update> {
    let old = of.view.as_ref().ok()?;
    let (offered, occasion) = match offer {
        Offer::Nothing | Offer::Later => (None, ""),
        Offer::Configs(list) => (Some(&**list), "it is its turn for"),
        Offer::Meanwhile(list) => (Some(&**list), "it has joined, and gets the last known good"),
        Offer::Back(list) => (Some(&**list), "the rollout is undone, so it goes back to"),
    };
    let configured = (!matches!(offer, Offer::Nothing)).then(|| configured(offered.is_some()));
    let hand_out = offered.filter(|wanted| !old.has(wanted));
    let mut references = hand_out.map_or_else(
        || old.references.to_vec(),
        |wanted| handed(old, wanted, matches!(offer, Offer::Back(_))),
    );
    // Trouble with the configs that a waiting cluster still has is no news, but it is no recovery either.
    let trouble = standing.and_then(|standing| standing.trouble);
    let trouble = trouble.filter(|_| offered.is_some() || gate::is_held(old));
    let progressing = progress::decide(old, &references, works, trouble);
    if progressing.reason == COMPLETED {
        for reference in &mut references {
            reference.last_applied_config.clone_from(&reference.desired_config);
        }
    }
    // The deadline counts from a hand-out and the soak from completion, also if the status stays the same.
    let restarts_timers = references != *old.references || old.progressing_since.is_none();
    // The time of `Configured` is that of the first try at a soak, by which an agent that keeps crashing fails.
    let relapses =
        standing.is_some_and(|standing| standing.soak == gate::Soak::Over) && progressing.reason != COMPLETED;
    let is_first_try = offered.is_some() && (restarts_timers || relapses);
    let configured = configured.map(|condition| (condition, is_first_try));
    let wanted = configured.into_iter().chain([(progressing, restarts_timers)]);
    let changes = wanted.filter_map(|(new, resets)| {
        let found = old.condition(&new.r#type);
        let moves = resets || found.is_none_or(|found| found.status != new.status);
        (moves || found != Some(&new)).then_some((new, moves))
    });
    let conditions: Vec<_> = changes.collect();
    (!conditions.is_empty()).then(|| Update {
        of: Arc::clone(of),
        hand_out: hand_out.map(<[_]>::to_vec),
        occasion,
        references,
        conditions,
    })
}

fn configured(has_configs: bool) -> ConditionView {
    let [status, reason, message] = if has_configs {
        ["True", "ConfigurationsConfigured", "Configurations configured"]
    } else {
        ["False", "ConfigurationsNotConfigured", "Configurations updated and not configured yet"]
    }
    .map(SmolStr::new_static);
    ConditionView { r#type: CONFIGURED.into(), status, reason, message }
}

/// The entries after a hand-out.
fn handed(old: &Installation, wanted: &[Config], is_undo: bool) -> Vec<Reference> {
    // What remains would count as applied, and the removal would run through all clusters without a wait.
    // So would a config that is handed back to a cluster on which its successor never got that far.
    let only_removes = wanted.len() < old.references.len() && has_each(old, wanted);
    let entry = |config: &Config| {
        let kept = old.references.iter().find(|reference| reference.is_for(config) && !only_removes);
        Reference {
            kind: config.kind.clone(),
            desired_config: Some(config.referent.clone()),
            last_applied_config: kept.filter(|_| !is_undo).and_then(|kept| kept.last_applied_config.clone()),
        }
    };
    wanted.iter().map(entry).collect()
}

fn has_each(installation: &Installation, configs: &[Config]) -> bool {
    configs.iter().all(|config| installation.references.iter().any(|reference| reference.desires(config)))
}

pub(super) fn describe(configs: &[Config]) -> String {
    let names: Vec<String> = configs.iter().map(ToString::to_string).collect();
    if names.is_empty() { "no configs".to_owned() } else { names.join(", ") }
}

impl Update {
    pub(super) fn action(&self) -> &'static str {
        if self.hand_out.is_some() { HAND_OUT } else { PROGRESS }
    }

    pub(super) fn urgency(&self) -> Urgency {
        if self.hand_out.is_some() {
            return Urgency::HandOut;
        }
        let [(only, moves)] = &self.conditions[..] else { return Urgency::Progress };
        let old = self.of.view.as_ref().ok().and_then(|old| old.condition(&only.r#type));
        if !moves && old.is_some_and(|old| old.reason == only.reason) {
            Urgency::Message
        } else if only.r#type == CONFIGURED && only.status == "False" {
            Urgency::Waiting
        } else {
            Urgency::Progress
        }
    }

    pub(super) fn reason(&self) -> String {
        match (&self.hand_out, &self.of.view) {
            (Some(new), Ok(old)) if new.len() == old.references.len() && has_each(old, new) => {
                format!("its configs get the order of the spec, and agents use the first: {}", describe(new))
            }
            (Some(new), _) => format!("{} {}", self.occasion, describe(new)),
            (None, _) => {
                let says = |(new, _): &(ConditionView, _)| {
                    format!("{} is {}: {}", new.r#type, new.status, new.message)
                };
                self.conditions.iter().map(says).collect::<Vec<_>>().join("; ")
            }
        }
    }

    /// A JSON patch that touches only our fields, so that the view need not hold those of other writers.
    /// The precondition makes its indexes safe. `repeats_name` is for v1alpha1.
    pub(super) fn patch(&self, repeats_name: bool, now: Timestamp) -> Vec<Value> {
        let mut steps = Steps::default();
        if let Ok(old) = &self.of.view {
            if !old.has_status {
                steps.set("/status", json!({}));
            }
            self.patch_references(&old.references, repeats_name, &mut steps);
            self.patch_conditions(&old.conditions, now, &mut steps);
        }
        steps.0
    }

    fn patch_references(&self, old: &[Reference], repeats_name: bool, steps: &mut Steps) {
        match (old, &self.references[..]) {
            ([], []) => return,
            (_, []) => return steps.remove(REFERENCES),
            ([], _) => steps.set(REFERENCES, json!([])),
            _ => {}
        }
        // The old entries that have not been given a place yet. They follow the placed ones in the list.
        let mut rest: Vec<&Reference> = old.iter().collect();
        for (index, new) in self.references.iter().enumerate() {
            let path = format!("{REFERENCES}/{index}");
            let found = match &self.hand_out {
                Some(configs) => rest.iter().position(|old| old.is_for(&configs[index])),
                None => Some(0),
            };
            let Some(offset) = found else {
                steps.set(&path, new_entry(new, repeats_name));
                continue;
            };
            if offset > 0 {
                steps.0.push(
                    json!({ "op": "move", "from": format!("{REFERENCES}/{}", index + offset), "path": path }),
                );
            }
            let old = rest.remove(offset);
            let fields = [
                ("desiredConfig", &old.desired_config, &new.desired_config),
                ("lastAppliedConfig", &old.last_applied_config, &new.last_applied_config),
            ];
            for (field, _, new) in fields.into_iter().filter(|(_, old, new)| old != new) {
                match new {
                    Some(referent) => steps.set(&format!("{path}/{field}"), json!(referent)),
                    None => steps.remove(&format!("{path}/{field}")),
                }
            }
        }
        for _ in rest {
            steps.remove(&format!("{REFERENCES}/{}", self.references.len()));
        }
    }

    fn patch_conditions(&self, old: &[ConditionView], now: Timestamp, steps: &mut Steps) {
        if old.is_empty() {
            steps.set(CONDITIONS, json!([]));
        }
        let now = format!("{now:.0}");
        for (ConditionView { r#type, status, reason, message }, moves) in &self.conditions {
            let time = moves.then_some(("lastTransitionTime", now.as_str()));
            let texts = [("status", status), ("reason", reason), ("message", message)];
            let fields = texts.into_iter().map(|(field, text)| (field, text.as_str())).chain(time);
            if let Some(index) = old.iter().position(|old| old.r#type == *r#type) {
                fields.for_each(|(field, text)| {
                    steps.set(&format!("{CONDITIONS}/{index}/{field}"), json!(text));
                });
            } else {
                steps.set(&format!("{CONDITIONS}/-"), fields.chain([("type", r#type.as_str())]).collect());
            }
        }
    }
}

fn new_entry(reference: &Reference, repeats_name: bool) -> Value {
    let mut entry = json!(reference.kind);
    entry["desiredConfig"] = json!(reference.desired_config);
    if let Some(applied) = &reference.last_applied_config {
        entry["lastAppliedConfig"] = json!(applied);
    }
    if let Some(desired) = reference.desired_config.as_ref().filter(|_| repeats_name) {
        entry["name"] = json!(desired.name);
        if !desired.namespace.is_empty() {
            entry["namespace"] = json!(desired.namespace);
        }
    }
    entry
}

#[derive(Default)]
struct Steps(Vec<Value>);

impl Steps {
    /// Sets a field, or inserts into a list.
    fn set(&mut self, path: &str, value: Value) {
        self.0.push(Value::from_iter([("op", json!("add")), ("path", json!(path)), ("value", value)]));
    }

    fn remove(&mut self, path: &str) {
        self.0.push(json!({ "op": "remove", "path": path }));
    }
}
