//! `pod-status`: the status of the member that is worst off, with the worst of each condition.

use std::collections::BTreeSet;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, error::Error, patch::Patch, request::Request},
    native::{
        Outcome, conditions,
        object::{self, Fields, Member, Object},
        status::Status,
    },
};

/// From worst to best.
const PHASES: [&str; 5] = ["Failed", "Unknown", "Pending", "Running", "Succeeded"];
/// These describe the member's own spec, so the hub's API server may refuse them.
const MEMBERS_ONLY: [&str; 4] =
    ["observedGeneration", "nominatedNodeName", "resourceClaimStatuses", "extendedResourceClaimStatus"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    restart_policy: SmolStr,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: SmolStr,
    ready: bool,
    state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    exit_code: i32,
}

pub(super) fn aggregate(request: &Request<'_>) -> Outcome {
    let Object::<Spec, Fields<'_>> { spec, status: own, .. } = Object::of(request)?;
    let members: Vec<Member<Fields<'_>>> = object::members(request)?;
    // A Pod that no member has is no longer running. How it ended stays true.
    if members.is_empty() && own.read::<SmolStr>("phase", "object.status")? != "Running" {
        return Ok(Answer::Patch(Patch::default()));
    }
    let mut ranked = Vec::new();
    for member in &members {
        let phase: SmolStr = member.read("phase")?;
        let rank = PHASES.iter().position(|known| *known == phase).unwrap_or(2);
        let is_ready = member.read::<Vec<Container>>("containerStatuses")?.iter().all(|one| one.ready);
        ranked.push((rank, is_ready, member.status.as_ref()));
    }
    let worst = ranked.into_iter().min_by_key(|&(rank, is_ready, status)| (rank, is_ready, status.is_none()));
    let (rank, _, shown) = worst.unwrap_or((2, false, None));
    let shown = shown.cloned().unwrap_or_default();

    let mut status = Status::copy_of(&shown);
    status.set("phase", &PHASES[rank])?;
    status.set_or_omit("conditions", &conditions::worst(&members, 0)?)?;
    for name in MEMBERS_ONLY {
        status.remove(name);
    }
    // The class cannot change, and the member's differs if its admission added requests.
    if let Some(class) = own.get("qosClass") {
        status.set("qosClass", &class)?;
    }
    for list in ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"] {
        if revives(&own, &shown, list, &spec.restart_policy)? {
            status.remove(list);
        }
    }
    status.replace(&own)
}

/// Whether a container that has ended for good would run again, as when the Pod moves to another member. The
/// API server refuses that, but takes a status without the list, and the new list after it.
fn revives(own: &Fields<'_>, new: &Fields<'_>, list: &str, restart_policy: &str) -> Result<bool, Error> {
    let is_final = |end: &Terminated| match restart_policy {
        _ if list == "ephemeralContainerStatuses" => true,
        "Never" => true,
        "OnFailure" => end.exit_code == 0,
        _ => false,
    };
    let before: Vec<Container> = own.read(list, "object.status")?;
    let ended = before.iter().filter(|one| one.state.terminated.as_ref().is_some_and(is_final));
    let ended: BTreeSet<_> = ended.map(|one| &one.name).collect();
    let after: Vec<Container> = new.read(list, "status")?;
    Ok(after.iter().any(|one| one.state.terminated.is_none() && ended.contains(&one.name)))
}
