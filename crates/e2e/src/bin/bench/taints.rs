//! taint-controller's fleet.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::changes::next_matching;
use hubside_testhub::{Crds, Hub, Kind, Lines, Service, ocm};
use serde_json::Value;

use super::controller::Fleet;
use super::fleet::{cluster_name, create_clusters};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Clusters, each with a Lease
    #[arg(long, default_value = "2000")]
    clusters: NonZeroUsize,
}

impl fmt::Display for Args {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} clusters", self.clusters)
    }
}

impl Fleet for Args {
    const SERVICE: &str = "taint-controller";
    const FLAGS: &[&str] = &["--monitor-leases", "--taint-after=0s", "--untaint-after=0s"];
    const CRDS: Crds = Crds::Ocm;

    fn populate(&self, hub: &Hub) -> Result<()> {
        create_clusters(hub, self.clusters.get())?;
        hub.create_many((0..self.clusters.get()).map(|number| ocm::lease(&cluster_name(number))))
    }

    fn visitors(name: &str) -> Vec<Value> {
        vec![ocm::cluster(name, "False")]
    }

    fn follow(&self, hub: &Hub, _: &Service) -> Result<Lines> {
        hub.watch(ocm::CLUSTER)
    }

    fn change(&self, hub: &Hub, effects: &Lines, number: usize) -> Result<Duration> {
        let (name, goes_down) = (cluster_name(number / 2 % self.clusters), number.is_multiple_of(2));
        hub.patch(Kind::LEASE, &ocm::lease_key(&name), &ocm::renewal())?;
        let start = Instant::now();
        hub.patch_status(
            ocm::CLUSTER,
            &name,
            &ocm::cluster_status(if goes_down { "False" } else { "True" }),
        )?;
        next_matching(effects, "the taint to change", |event| {
            let cluster = serde_json::from_str::<Value>(event)?["object"].take();
            let is_tainted = !ocm::taint_keys(&cluster).is_empty();
            Ok((cluster["metadata"]["name"] == name && is_tainted == goes_down).then(|| start.elapsed()))
        })
    }
}
