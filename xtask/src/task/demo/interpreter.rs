//! Step 4.

use anyhow::{Result, ensure};
use hubside_e2e::webhook::{self, CUSTOMIZATIONS, Webhook};
use serde_json::{Value, json};

use super::{Stage, action, heading, seen};

pub(super) fn show(Stage { webhook, .. }: &Stage) -> Result<()> {
    heading("4. interpreter-service: objects keep what the member cluster gave them");

    action("The demo asks, as Karmada does before an update, what a Service and a Pod should retain.");
    keeps(webhook, &webhook::service_pair(), "clusterIP")?;
    keeps(webhook, &webhook::pod_pair(), "nodeName")?;

    action(&format!("It asks about a WorkerPool, a custom kind with Lua scripts in {CUSTOMIZATIONS}."));
    let pair = webhook::worker_pool_pair()?;
    keeps(webhook, &pair, "paused")?;
    let response = webhook.ask(&webhook::request("InterpretReplica", &pair.0, json!({}))?)?;
    let (replicas, cpu) = (&response["replicas"], &response["replicaRequirements"]["resourceRequest"]["cpu"]);
    ensure!(*replicas == pair.0["spec"]["workers"] && cpu == "500m", "an unexpected answer: {response}");
    seen(&format!("the WorkerPool has {replicas} replicas, and each requests cpu {cpu}"));
    Ok(())
}

fn keeps(webhook: &Webhook, (desired, observed): &(Value, Value), field: &str) -> Result<()> {
    let kind = desired["kind"].as_str().unwrap_or_default();
    let retained = webhook.retain(desired, observed)?;
    let kept = &retained["spec"][field];
    ensure!(!kept.is_null() && *kept == observed["spec"][field], "the {kind} lost spec.{field}: {retained}");
    seen(&format!("the {kind} keeps spec.{field} = {kept}"));
    Ok(())
}
