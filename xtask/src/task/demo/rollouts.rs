//! Step 2, continued.

use anyhow::{Result, ensure};
use hubside_testhub::{With, eventually, ocm};

use super::agents::JOINING;
use super::{Stage, action, seen};

const ADDON: &str = "mesh";
const PLACEMENT: &str = "default/everywhere";
const CLUSTERS: [&str; 3] = ["east", JOINING, "west"];

pub(super) fn show(Stage { hub, addon_indexer, binaries, .. }: &Stage) -> Result<()> {
    let key = |cluster: &str| format!("{cluster}/{ADDON}");
    let has = |cluster: &str, hash: &str| -> Result<bool> {
        Ok(ocm::config_hash(&hub.object(ocm::INSTALLATION, &key(cluster))?, "desiredConfig") == hash)
    };
    let starts = |cluster: &str, hash: &str, available: &str| -> Result<()> {
        eventually(&format!("{cluster} is handed {hash}"), || has(cluster, hash))?;
        hub.report_health(&key(cluster), available)?;
        hub.deploy(&hub.object(ocm::INSTALLATION, &key(cluster))?, true)
    };
    let reason_for = |state: &str| {
        eventually(&format!("the rollout is {state}"), || {
            let report = addon_indexer.http().get(&format!("/v1/addons/{ADDON}/rollout"))?.json()?;
            Ok(report["placements"][0]["reason"]
                .as_str()
                .filter(|_| report["state"] == state)
                .map(str::to_owned))
        })
    };
    let spec = |config, deadline| ocm::rollout(config, PLACEMENT, &ocm::progressive(1, deadline));

    action(&format!("The add-on {ADDON} goes out to east, north and west, one at a time."));
    hub.ensure_namespace(JOINING)?;
    hub.create(&ocm::cluster(JOINING, "True"))?;
    // A rollout passes over a cluster that is offline, which a new one is for a moment.
    eventually("north has no taint", || Ok(ocm::taint_keys(&hub.object(ocm::CLUSTER, JOINING)?).is_empty()))?;
    hub.create(&ocm::placement(PLACEMENT))?;
    hub.create(&ocm::decision(PLACEMENT, 1, &CLUSTERS))?;
    for cluster in CLUSTERS {
        hub.create(&ocm::installation(cluster, ADDON))?;
    }
    hub.create(&ocm::ADDON.named(ADDON).with(spec("mesh-v1", "None")))?;
    hub.publish_hash(ADDON, "v1")?;
    CLUSTERS.into_iter().try_for_each(|cluster| starts(cluster, "v1", "True"))?;
    eventually("its config is known to be good", || {
        let status = hub.object(ocm::ADDON, ADDON)?["status"].take();
        Ok(status["installProgressions"][0]["configReferences"][0]["lastKnownGoodConfig"]["specHash"] == "v1")
    })?;
    seen("each agent stayed healthy through its soak, so the config is known to be good");

    action("It gets a new config. On east the manifests apply, but the agent crashes.");
    hub.patch(ocm::ADDON, ADDON, &spec("mesh-v2", "None"))?;
    hub.publish_hash(ADDON, "v2")?;
    starts("east", "v2", "False")?;
    eventually("the crash shows", || Ok(reason_for("progressing")?.contains("the agent is not available")))?;
    hub.patch(ocm::ADDON, ADDON, &spec("mesh-v2", "2s"))?;
    let reason = reason_for("halted")?;
    ensure!(has(JOINING, "v1")? && has("west", "v1")?, "the config went on although the agent is down");
    seen(&format!("north and west are spared, as the rollout halts: {reason}"));

    action(&format!("addon-indexer undo {ADDON}"));
    hub.patch(ocm::ADDON, ADDON, &spec("mesh-v2", "None"))?;
    let undo = hub.command(binaries.path("addon-indexer")).args(["undo", ADDON]).output()?;
    ensure!(undo.status.success(), "undo failed: {}", String::from_utf8_lossy(&undo.stderr));
    starts("east", "v1", "True")?;
    eventually("east has recovered", || Ok(reason_for("undone")?.ends_with("until the configs change")))?;
    seen(&format!("east is healthy again: {}", reason_for("undone")?));
    Ok(())
}
