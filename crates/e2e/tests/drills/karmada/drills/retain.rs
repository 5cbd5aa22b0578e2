//! Updates of objects that a member has changed. Each arrives or is refused aloud, and undoes nothing.

use std::thread::sleep;
use std::time::Instant;

use anyhow::Result;
use hubside_e2e::drill::{Drill, Outcome, time_until};
use hubside_testhub::objects::key;
use hubside_testhub::{Kind, With};
use serde_json::{Value, json};

use crate::hub::{Delivery, Karmada};
use crate::objects::{CLAIM, JOB, POD, claim, condition_is, container, image, job, new_image, only, pod};
use crate::{LIMIT, WATCH};

pub(crate) const JOB_REPLACED: Drill<Karmada> = Drill {
    name: "karmada-job-replaced",
    incident: "A finished Job stays in its member, and a new one of its name has another image",
    story: job_replaced,
};

fn job_replaced(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let backup = job("job-replaced/backup", json!({}));
    let keeping = json!({ "conflictResolution": "Overwrite", "preserveResourcesOnDeletion": true });
    hub.propagate(&backup, only("east").with(keeping))?;
    hub.applied(&backup)?;
    hub.east.completes(&backup)?;
    hub.remove(&backup)?;

    hub.create(&backup.clone().with(new_image("app:2")))?;
    follow(hub, outcome, &backup, |job| image(job) == "app:2")?;

    let has_run = hub.east.has(&backup, |job| image(job) == "app:2");
    let is_complete = condition_is(&hub.read(&backup)?, "Complete", "True");
    outcome.falsely_reported((is_complete && !has_run).into(), "Jobs complete that never ran");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const JOB_OVERRIDDEN: Drill<Karmada> = Drill {
    name: "karmada-job-overridden",
    incident: "An override changes a suspended Job's image, and the Job is resumed",
    story: job_overridden,
};

fn job_overridden(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let training = job("job-overridden/training", json!({ "suspend": true }));
    hub.propagate(&training, only("east"))?;
    hub.applied(&training)?;

    hub.override_with(&training, "/spec/template/spec/containers/0/image", "app:2")?;
    hub.delivery(&training, |job| image(job) == "app:2")?;
    hub.edit(&training, &json!({ "spec": { "suspend": false } }))?;
    follow(hub, outcome, &training, |job| image(job) == "app:2" && job["spec"]["suspend"] == false)?;

    let is_wrong = hub.east.has(&training, |job| image(job) == "app:1" && job["spec"]["suspend"] == false);
    outcome.lost(is_wrong.into(), "runs with the old image");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const CLAIM_OVERRIDDEN: Drill<Karmada> = Drill {
    name: "karmada-claim-overridden",
    incident: "An override names a class for a claim that took the member's default",
    story: claim_overridden,
};

fn claim_overridden(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let data = claim("claim-overridden/data");
    hub.east_admits(&data, &[("/spec/storageClassName", json!("standard"))])?;
    hub.propagate(&data, only("east"))?;
    hub.applied(&data)?;

    hub.override_with(&data, "/spec/storageClassName", "encrypted")?;
    follow(hub, outcome, &data, |claim| claim["spec"]["storageClassName"] == "encrypted")?;
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const POD_RESIZED: Drill<Karmada> = Drill {
    name: "karmada-pod-resized",
    incident: "A Pod is resized in place on the hub",
    story: pod_resized,
};

fn pod_resized(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let solver = pod("pod-resized/solver");
    hub.propagate(&solver, only("east"))?;
    hub.applied(&solver)?;

    let mut resized = hub.read(&solver)?;
    resized["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("2");
    hub.request("PATCH", &(POD.path(&key(&solver)) + "/resize"), &json!({ "spec": resized["spec"] }))?;
    follow(hub, outcome, &solver, |pod| pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "2")?;
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const JOB_QUEUED: Drill<Karmada> = Drill {
    name: "karmada-job-queued",
    incident: "A member's queue resumes a suspended Job, whose template is then annotated",
    story: job_queued,
};

fn job_queued(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let batch = job("job-queued/batch", json!({ "suspend": true }));
    hub.propagate(&batch, only("east"))?;
    hub.applied(&batch)?;

    let admitted =
        json!({ "suspend": false, "template": { "spec": { "nodeSelector": { "pool": "spot" } } } });
    hub.east.patch(JOB, &format!("{}?fieldManager=queue", key(&batch)), &json!({ "spec": admitted }))?;
    annotate(hub, outcome, &batch)?;

    outcome.lost(hub.east.has(&batch, |job| job["spec"]["suspend"] == true).into(), "running Jobs");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const POD_MIRRORED: Drill<Karmada> = Drill {
    name: "karmada-pod-mirrored",
    incident: "Admission gives a Pod a sidecar and a mirror's image, and its template is then annotated",
    story: pod_mirrored,
};

fn pod_mirrored(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let (server, mirrored) = (pod("pod-mirrored/server"), format!("mirror.example.com/app@sha256:{:064}", 1));
    hub.east_admits(&server, &[sidecar(), ("/spec/containers/0/image", json!(mirrored))])?;
    hub.propagate(&server, only("east"))?;
    hub.applied(&server)?;

    let start = Instant::now();
    annotate(hub, outcome, &server)?;

    let versions = hub.east.versions(&server, start);
    let has_restarted = versions.iter().any(|pod| pod.as_deref().map(image) != Some(&mirrored));
    outcome.lost(has_restarted.into(), "running containers");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const POD_GATED: Drill<Karmada> = Drill {
    name: "karmada-pod-gated",
    incident: "Admission gives a Pod a sidecar and a scheduling gate, and its image then changes",
    story: pod_gated,
};

fn pod_gated(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let waiting = pod("pod-gated/waiting");
    hub.east_admits(
        &waiting,
        &[sidecar(), ("/spec/schedulingGates", json!([{ "name": "example.com/queue" }]))],
    )?;
    hub.propagate(&waiting, only("east"))?;
    hub.applied(&waiting)?;

    let mut changed = hub.read(&waiting)?;
    changed["spec"]["containers"][0] = changed["spec"]["containers"][0].take().with(container("app:2"));
    hub.edit(&waiting, &json!({ "spec": changed["spec"] }))?;
    follow(hub, outcome, &waiting, |pod| image(pod) == "app:2")?;

    let is_gated = hub.east.has(&waiting, |pod| pod["spec"]["schedulingGates"].is_array());
    outcome.lost((!is_gated).into(), "scheduling gates");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const CLAIM_GROWS: Drill<Karmada> = Drill {
    name: "karmada-claim-grows",
    incident: "An override enlarges a claim before its member has bound it",
    story: claim_grows,
};

fn claim_grows(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let class = Kind::new("storage.k8s.io/v1", "StorageClass").named("growing");
    hub.east
        .create(&class.with(json!({ "provisioner": "example.com/disks", "allowVolumeExpansion": true })))?;
    let data = claim("claim-grows/data").with(json!({ "spec": { "storageClassName": "growing" } }));
    hub.propagate(&data, only("east"))?;
    hub.applied(&data)?;

    let is_large = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"] == "5Gi";
    hub.override_with(&data, "/spec/resources/requests/storage", "5Gi")?;
    let delivery = hub.delivery(&data, is_large)?;
    outcome.falsely_reported((delivery == Delivery::Swallowed).into(), "changes applied");

    hub.east.patch(CLAIM, &key(&data), &json!({ "spec": { "volumeName": "disk" } }))?;
    hub.east.reports(&data, &json!({ "phase": "Bound", "capacity": { "storage": "1Gi" } }))?;
    outcome.recovered(time_until(LIMIT, || Ok(hub.east.has(&data, is_large))));
    outcome.expect_no_harm();
    Ok(())
}

fn sidecar() -> (&'static str, Value) {
    ("/spec/containers/1", json!({ "name": "proxy", "image": "proxy:1" }))
}

/// Makes Karmada send `object` again, with nothing new in its spec.
fn annotate(hub: &Karmada, outcome: &mut Outcome, object: &Value) -> Result<()> {
    hub.edit(object, &json!({}).with_annotation("example.com/owner", "ops"))?;
    follow(hub, outcome, object, |copy| copy["metadata"]["annotations"]["example.com/owner"] == "ops")
}

/// Records what became of a change, once Karmada has had time to try again.
fn follow(
    hub: &Karmada,
    outcome: &mut Outcome,
    object: &Value,
    is_changed: impl Fn(&Value) -> bool,
) -> Result<()> {
    sleep(WATCH);
    let delivery = hub.delivery(object, is_changed)?;
    outcome.note(format!("the change: {delivery:?}").to_lowercase());
    outcome.falsely_reported((delivery == Delivery::Swallowed).into(), "changes applied");
    Ok(())
}
