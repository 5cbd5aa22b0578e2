//! A restore of etcd, which makes the hub's revision go back.

use anyhow::Result;
use hubside_testhub::{
    Crds, Hub, Proxy, eventually, eventually_eq,
    proxy::{Calls, Fault},
};

use crate::{BINARY, UNAVAILABLE, cluster, expect_taints, report, start};

#[test]
fn a_restore_is_noticed_also_behind_a_proxy_that_often_cuts_watches() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::Ocm])?;
    hub.create(&cluster("east", "True"))?;
    let snapshot = hub.snapshot()?;
    let balancer = Proxy::start(&hub)?;
    let service = start(balancer.command(BINARY), "east", &["--leader-elect=false"])?;
    for _ in 0..100 {
        report(&hub, "east", "False")?;
        report(&hub, "east", "True")?;
    }
    let lists = || service.count("hubside_cache_lists_total", &[("kind", "ManagedCluster")]);
    let is_watching = || Ok(balancer.open_watches("managedclusters") == 1);
    for _ in 0..3 {
        eventually("the watch is open", is_watching)?;
        balancer.drop_watches("managedclusters");
    }
    eventually("the watch is open", is_watching)?;
    eventually_eq("only the first cut cost a list", &2, lists)?;
    expect_taints(&hub, "east", &[])?;

    balancer.inject(Calls::all(), Fault::Hang);
    hub.restore(&snapshot)?;
    balancer.heal();
    report(&hub, "east", "False")?;
    expect_taints(&hub, "east", &[UNAVAILABLE])
}
