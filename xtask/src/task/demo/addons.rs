//! Step 2.

use std::time::Instant;

use anyhow::Result;
use hubside_testhub::objects::key;
use hubside_testhub::{eventually_eq, ocm};

use super::{Stage, action, heading, seen};

pub(super) const ADDON: &str = "logging";
const PLACEMENT: &str = "default/production";

pub(super) fn show(Stage { hub, .. }: &Stage) -> Result<()> {
    let installations = || Ok(hub.list(ocm::INSTALLATION)?.iter().map(key).collect::<Vec<_>>());
    let (on_east, on_west) = (format!("east/{ADDON}"), format!("west/{ADDON}"));
    heading("2. addon-indexer: an add-on follows its placement");

    action(&format!("The add-on {ADDON} uses the placement {PLACEMENT}, which picks east and west."));
    hub.create(&ocm::addon(ADDON, &[PLACEMENT]))?;
    hub.create(&ocm::placement(PLACEMENT))?;
    hub.create(&ocm::decision(PLACEMENT, 1, &["east", "west"]))?;
    eventually_eq("the add-on is on both", &[on_east, on_west.clone()], installations)?;
    seen(&format!("{ADDON} is installed on east and west"));

    action("The placement drops east.");
    hub.patch_status(ocm::DECISION, &ocm::decision_key(PLACEMENT, 1), &ocm::decision_status(&["west"]))?;
    let start = Instant::now();
    eventually_eq("the add-on is only on west", &[on_west], installations)?;
    seen(&format!("after a grace period of {:.0?}, {ADDON} is only on west", start.elapsed()));
    Ok(())
}
