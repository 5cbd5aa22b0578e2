//! addon-indexer must not fight the garbage collector over an add-on that is being deleted.

use std::time::Duration;

use anyhow::{Result, ensure};
use hubside_e2e::Binaries;
use hubside_testhub::{Crds, Hub, Proxy, Service, eventually, eventually_eq, holds_for, ocm};
use serde_json::Value;

const CLUSTERS: usize = 20;
const PLACEMENT: &str = "default/all";
/// For a wrong write to be made, and for the collector to act on it.
const AFTERMATH: Duration = Duration::from_secs(3);

#[test]
fn a_deleted_addon_is_left_to_the_garbage_collector() -> Result<()> {
    let binary = Binaries::under_test().path("addon-indexer");
    let hub = Hub::with_crds(&[Crds::Ocm])?;
    let clusters: Vec<String> = (0..CLUSTERS).map(|number| format!("cluster-{number}")).collect();
    for cluster in &clusters {
        hub.ensure_namespace(cluster)?;
        hub.create(&ocm::cluster(cluster, "True"))?;
    }
    hub.create(&ocm::placement(PLACEMENT))?;
    hub.create(&ocm::decision(PLACEMENT, 1, &clusters))?;
    let _collector = hub.start_garbage_collector()?;
    let proxy = Proxy::start(&hub)?;
    let service =
        Service::start(proxy.command(binary).args(["run", "--lifecycle=addon-manager", "--rollout=false"]))?;
    let writes = || service.count("hubside_addon_writes_total", &[]);

    let mut expected_writes = 0;
    for stalled in [false, true] {
        for (propagation, survivors) in [("Foreground", 0), ("Background", 0), ("Orphan", CLUSTERS)] {
            let addon = format!("{}-{stalled}", propagation.to_lowercase());
            let installations =
                || hub.list_where(ocm::INSTALLATION, &format!("fieldSelector=metadata.name={addon}"));
            hub.create(&ocm::addon(&addon, &[PLACEMENT]))?;
            expected_writes += CLUSTERS as u64;
            eventually_eq("it is installed everywhere", &expected_writes, writes)?;

            // The worst case: we see what the collector does, but not why.
            if stalled {
                proxy.stall_watches("clustermanagementaddons");
            }
            hub.delete_with(ocm::ADDON, &addon, propagation)?;
            eventually("the deletion has finished", || Ok(hub.get(ocm::ADDON, &addon)?.is_none()))?;
            eventually_eq("the collector is done", &survivors, || Ok(installations()?.len()))?;
            let is_orphan = |installation: &Value| installation["metadata"]["ownerReferences"].is_null();
            holds_for(AFTERMATH, "nothing comes back or goes", || {
                let left = installations()?;
                Ok(left.len() == survivors && left.iter().all(is_orphan))
            })?;
            ensure!(writes()? == expected_writes, "it wrote during the deletion of {addon}");
            proxy.heal();
            let watch = if stalled { "stalled" } else { "live" };
            println!("{propagation}, add-on watch {watch}: {survivors} of {CLUSTERS} left, and no write");
        }
    }
    Ok(())
}
