//! `PersistentVolume` and `PersistentVolumeClaim`.

use hubside_core::quantity::Quantity;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, fix::Fix, go_json, request::Request},
    native::{
        Outcome,
        object::{self, Fields, Member, Object, Unread},
        path::{Edit, Source},
        retain,
        status::{self, Status},
    },
};

const BOUND: &str = "Bound";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reported {
    phase: SmolStr,
}

/// The member cluster binds the volume to a claim.
pub(crate) fn retain_volume(request: &Request<'_>) -> Outcome {
    let mut edit = Edit::of(request)?;
    if let Some(claim) = Source::observed(request)?.any("spec.claimRef")? {
        edit.set("spec.claimRef", &claim)?;
    }
    Ok(edit.finish())
}

pub(crate) fn retain_claim(request: &Request<'_>) -> Outcome {
    retain::with_fix(request, retain_volume_name(request)?, Fix::ClaimRetain, retain::claim::retain)
}

/// The member cluster binds the claim to a volume.
fn retain_volume_name(request: &Request<'_>) -> Outcome {
    let mut edit = Edit::of(request)?;
    let volume: Option<SmolStr> = Source::observed(request)?.get("spec.volumeName")?;
    if let Some(volume) = volume.filter(|name| !name.is_empty()) {
        edit.set("spec.volumeName", &volume)?;
    }
    Ok(edit.finish())
}

pub(crate) fn aggregate_volume(request: &Request<'_>) -> Outcome {
    let members: Vec<Member<Reported>> = object::members(request)?;
    let phases = members.iter().map(|member| member.status.as_ref().map(|status| &*status.phase));
    let phase = status::first_phase(&["Failed", "Pending", "Available", BOUND, "Released"], &phases);
    replace_with_phase(request, phase.unwrap_or_default())
}

/// `claim-status`: the status of the member that is worst off. Among bound claims that is the smallest.
fn aggregate_worst_claim(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Capacity {
        storage: Option<Quantity>,
    }
    const PHASES: [&str; 3] = ["Lost", "Pending", BOUND];
    let members: Vec<Member<Fields<'_>>> = object::members(request)?;
    let mut ranked = Vec::new();
    for member in &members {
        let phase: SmolStr = member.read("phase")?;
        let rank = PHASES.iter().position(|known| *known == phase).unwrap_or(1);
        ranked.push(((rank, member.read::<Capacity>("capacity")?.storage), member.status.as_ref()));
    }
    let ((rank, _), worst) = ranked.into_iter().min_by(|a, b| a.0.cmp(&b.0)).unwrap_or(((1, None), None));
    let mut status = worst.map(Status::copy_of).unwrap_or_default();
    status.set("phase", &PHASES[rank])?;
    status.replace(&Object::<Unread, Fields<'_>>::of(request)?.status)
}

/// For Karmada a claim is bound unless a member says otherwise. The last to do so wins, but nothing undoes Lost.
pub(crate) fn aggregate_claim(request: &Request<'_>) -> Outcome {
    if request.fixes.has(Fix::ClaimStatus) {
        return aggregate_worst_claim(request);
    }
    let mut phase = SmolStr::new_static(BOUND);
    for status in object::members(request)?.into_iter().filter_map(|member| member.status) {
        let reported: Reported = go_json::read(status, "aggregatedStatus[].status")?;
        if reported.phase != BOUND {
            phase = reported.phase;
        }
        if phase == "Lost" {
            break;
        }
    }
    replace_with_phase(request, &phase)
}

fn replace_with_phase(request: &Request<'_>, phase: &str) -> Outcome {
    let mut status = Status::default();
    status.set_or_omit("phase", &phase)?;
    status.replace(&Object::<Unread, Fields<'_>>::of(request)?.status)
}

pub(crate) fn claim_health(request: &Request<'_>) -> Outcome {
    Ok(Answer::Healthy(Object::<Unread, Reported>::of(request)?.status.phase == BOUND))
}
