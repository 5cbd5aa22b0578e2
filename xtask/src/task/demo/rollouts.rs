//! Step 2, continued.

use anyhow::{Result, ensure};
use hubside_testhub::{With, eventually, ocm};

use super::{Stage, action, seen};

const ADDON: &str = "mesh";
const PLACEMENT: &str = "default/everywhere";
const CLUSTERS: [&str; 3] = ["east", "north", "west"];

pub(super) fn show(Stage { hub, addon_indexer, .. }: &Stage) -> Result<()> {
    let installation = |cluster| hub.object(ocm::INSTALLATION, &format!("{cluster}/{ADDON}"));
    let handed_to = |cluster| {
        eventually(&format!("{cluster} is handed the config"), || {
            Ok(Some(installation(cluster)?).filter(|found| ocm::config_hash(found, "desiredConfig") == "v2"))
        })
    };
    let lacks =
        |cluster| Ok::<_, anyhow::Error>(ocm::config_hash(&installation(cluster)?, "desiredConfig") != "v2");

    action(&format!("The add-on {ADDON} gets a new config, for east, north and west, one at a time."));
    hub.create(&ocm::CLUSTER.named("north"))?;
    hub.create(&ocm::placement(PLACEMENT))?;
    hub.create(&ocm::decision(PLACEMENT, 1, &CLUSTERS))?;
    for cluster in CLUSTERS {
        hub.create(&ocm::installation(cluster, ADDON))?;
    }
    hub.create(&ocm::ADDON.named(ADDON).with(ocm::rollout(
        "mesh-v2",
        PLACEMENT,
        &ocm::progressive(1, "None"),
    )))?;
    hub.publish_hash(ADDON, "v2")?;
    let east = handed_to("east")?;
    ensure!(lacks("north")? && lacks("west")?, "more than one cluster got the config at once");
    hub.deploy(&east, true)?;
    let north = handed_to("north")?;
    seen("east got it first, and north once east had applied it");

    action("On north it fails, and the deadline passes.");
    hub.deploy(&north, false)?;
    hub.patch(ocm::ADDON, ADDON, &ocm::rollout("mesh-v2", PLACEMENT, &ocm::progressive(1, "2s")))?;
    let reason = eventually("the rollout halts", || {
        let report = addon_indexer.http().get(&format!("/v1/addons/{ADDON}/rollout"))?.json()?;
        let reason = report["placements"][0]["reason"].as_str().map(str::to_owned);
        Ok(reason.filter(|reason| report["state"] == "halted" && reason.contains("not ready")))
    })?;
    ensure!(lacks("west")?, "west got the config although the rollout has halted");
    seen(&format!("west is spared, as the rollout halts: {reason}"));
    Ok(())
}
