//! Pod.

mod status;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    api::{answer::Answer, error::Error, fix::Fix, go_json, patch::Patch, request::Request},
    native::{
        Outcome,
        object::{self, Fields, Member, Object, Unread, WithSpec},
        references, requirements, retain,
        status::{Status, first_phase},
        time::Time,
    },
};

pub(crate) fn replicas(request: &Request<'_>) -> Outcome {
    Object::<requirements::PodSpec>::of(request)?.spec.replicas_answer(1, request.fixes)
}

pub(crate) fn dependencies(request: &Request<'_>) -> Outcome {
    let object: Object<references::PodSpec> = Object::of(request)?;
    Ok(Answer::Dependencies(object.spec.dependencies(&object.metadata.namespace)?))
}

pub(crate) fn health(request: &Request<'_>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Own {
        phase: SmolStr,
        conditions: Vec<Condition>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Condition {
        r#type: SmolStr,
        status: SmolStr,
    }
    let Object::<Unread, Own> { status, .. } = Object::of(request)?;
    let ready = status.conditions.iter().find(|condition| condition.r#type == "Ready");
    let serving = status.phase == "Running" && ready.is_some_and(|ready| ready.status == "True");
    Ok(Answer::Healthy(serving || status.phase == "Succeeded"))
}

/// What the member cluster's scheduler and admission fill in.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Assigned<'a> {
    node_name: SmolStr,
    service_account_name: SmolStr,
    #[serde(borrow)]
    volumes: Vec<Fields<'a>>,
    containers: Vec<Option<Container<'a>>>,
    init_containers: Vec<Option<Container<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container<'a> {
    name: SmolStr,
    #[serde(borrow)]
    volume_mounts: Vec<Fields<'a>>,
}

pub(crate) fn retain(request: &Request<'_>) -> Outcome {
    retain::with_fix(request, retain_assigned(request)?, Fix::PodRetain, retain::pod::retain)
}

fn retain_assigned(request: &Request<'_>) -> Outcome {
    let desired: WithSpec<Option<Assigned<'_>>> = go_json::read(request.object, "object")?;
    let observed: WithSpec<Assigned<'_>> = go_json::read(request.require_observed()?, "observedObject")?;
    let (observed, mut patch) = (observed.spec, Patch::default());
    let adds = !observed.node_name.is_empty() || !observed.service_account_name.is_empty();
    if desired.spec.is_none() && (adds || !observed.volumes.is_empty()) {
        patch.add("/spec", &Fields::default())?;
    }
    let desired = desired.spec.unwrap_or_default();

    copy(&mut patch, "/spec/nodeName", &desired.node_name, &observed.node_name)?;
    copy(
        &mut patch,
        "/spec/serviceAccountName",
        &desired.service_account_name,
        &observed.service_account_name,
    )?;
    copy(&mut patch, "/spec/volumes", &desired.volumes, &observed.volumes)?;
    copy_mounts(&mut patch, "containers", &desired.containers, &observed.containers)?;
    copy_mounts(&mut patch, "initContainers", &desired.init_containers, &observed.init_containers)?;
    Ok(Answer::Patch(patch))
}

/// An empty observed value removes the desired one.
fn copy<T: Default + PartialEq + Serialize>(
    patch: &mut Patch,
    pointer: &str,
    desired: &T,
    observed: &T,
) -> Result<(), Error> {
    if desired == observed {
        Ok(())
    } else if *observed == T::default() {
        patch.remove(pointer)
    } else {
        patch.add(pointer, observed)
    }
}

fn copy_mounts<'a>(
    patch: &mut Patch,
    list: &str,
    desired: &[Option<Container<'a>>],
    observed: &[Option<Container<'a>>],
) -> Result<(), Error> {
    let mut mounts: BTreeMap<_, _> =
        observed.iter().flatten().map(|container| (&container.name, &container.volume_mounts)).collect();
    for (index, container) in desired.iter().enumerate() {
        // Taking the entry out leaves a second container of that name alone.
        if let Some(container) = container
            && let Some(observed) = mounts.remove(&container.name)
        {
            copy(patch, &format!("/spec/{list}/{index}/volumeMounts"), &container.volume_mounts, observed)?;
        }
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reported {
    phase: SmolStr,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

/// Karmada keeps `ready` and `state`. The rest are required fields, written blank.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[serde(skip_deserializing)]
    image: &'static str,
    #[serde(skip_deserializing, rename = "imageID")]
    image_id: &'static str,
    #[serde(skip_deserializing)]
    last_state: State,
    #[serde(skip_deserializing)]
    name: &'static str,
    ready: bool,
    #[serde(skip_deserializing)]
    restart_count: i32,
    state: State,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct State {
    #[serde(skip_serializing_if = "Option::is_none")]
    running: Option<Running>,
    #[serde(skip_serializing_if = "Option::is_none")]
    terminated: Option<Box<Terminated>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<Box<Waiting>>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Running {
    started_at: Option<Time>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    #[serde(rename = "containerID", skip_serializing_if = "is_zero")]
    container_id: String,
    exit_code: i32,
    finished_at: Option<Time>,
    #[serde(skip_serializing_if = "is_zero")]
    message: String,
    #[serde(skip_serializing_if = "is_zero")]
    reason: SmolStr,
    #[serde(skip_serializing_if = "is_zero")]
    signal: i32,
    started_at: Option<Time>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Waiting {
    #[serde(skip_serializing_if = "is_zero")]
    message: String,
    #[serde(skip_serializing_if = "is_zero")]
    reason: SmolStr,
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn aggregate(request: &Request<'_>) -> Outcome {
    if request.fixes.has(Fix::PodStatus) {
        return status::aggregate(request);
    }
    let object: Object<Unread, Fields<'_>> = Object::of(request)?;
    let members: Vec<Member<Reported>> = object::members(request)?;
    if members.is_empty() {
        return Ok(Answer::Patch(Patch::default()));
    }
    let phases = members.iter().map(|member| member.status.as_ref().map(|status| &*status.phase));
    let joined = |list: fn(&Reported) -> &Vec<ContainerStatus>| {
        object::reported(&members).flat_map(list).collect::<Vec<_>>()
    };

    let mut status = Status::default();
    status.set_or_omit("phase", &first_phase(&["Failed", "Pending", "Running", "Succeeded"], &phases))?;
    status.set_or_omit("containerStatuses", &joined(|member| &member.container_statuses))?;
    status.set_or_omit("initContainerStatuses", &joined(|member| &member.init_container_statuses))?;
    status.replace(&object.status)
}
