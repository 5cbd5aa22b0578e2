//! The stock controller cannot remove our taint. So a pod that has no successor takes it off as it stops.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{StreamExt, stream};
use hubside_core::{
    client::{Client, Error, Patch},
    controller::Controller,
    object::{Exists, Key, Object},
    ocm::CLUSTER,
};
use tokio::time::{sleep, timeout};

use crate::{
    api::{
        cluster::{self, Cluster},
        install::{Deployment, ROLE_BINDING},
    },
    cli::CleanUpArgs,
    taints::patch,
};

const CHECK_WITHIN: Duration = Duration::from_secs(3);
/// Inside Kubernetes' 30 s.
const FINISH_WITHIN: Duration = Duration::from_secs(20);
/// Another replica may still be at work, and put a taint back.
const SECOND_LOOK: Duration = Duration::from_secs(2);

pub(crate) struct CleanUp {
    /// Outside the leader's fence, as an uninstall takes the Lease away first.
    client: Client,
    /// Set once we have seen it, so that a wrong name does not look like an uninstall.
    deployment: Arc<OnceLock<Key>>,
    binding: Option<Key>,
    shard: Option<String>,
}

impl CleanUp {
    pub(crate) fn start(
        controller: &mut Controller,
        args: &CleanUpArgs,
        shard: Option<&str>,
    ) -> Option<Self> {
        let (key, client) = (Key::parse(args.deployment.as_ref()?), controller.unfenced_client());
        let this = Self {
            client: client.clone(),
            deployment: Arc::default(),
            binding: args.clean_up_binding.as_deref().map(Key::named),
            shard: shard.map(str::to_owned),
        };
        let seen = Arc::clone(&this.deployment);
        controller.spawn(async move {
            while !matches!(client.get::<Deployment>(&key).await, Ok(Some(_))) {
                sleep(Duration::from_secs(10)).await;
            }
            seen.get_or_init(|| key);
        });
        Some(this)
    }

    /// Call it once the controller has stopped.
    pub(crate) async fn run(self) {
        if timeout(CHECK_WITHIN, self.has_successor()).await != Ok(false) {
            return;
        }
        let failure = match timeout(FINISH_WITHIN, self.clear()).await {
            Ok(Ok(())) => return tracing::info!("no replica follows, so no cluster is held any more"),
            Ok(Err(error)) => error,
            Err(_) => Error::TimedOut(FINISH_WITHIN),
        };
        tracing::warn!(error = %failure, "unless another replica has cleaned up, run taint-controller clear-holds");
    }

    async fn has_successor(&self) -> bool {
        let Some(key) = self.deployment.get() else { return true };
        match self.client.get::<Deployment>(key).await {
            Ok(Some(found)) => !found.deleting && !found.view.is_ok_and(|view| view.is_dry_run()),
            Ok(None) => false,
            Err(_) => true,
        }
    }

    async fn clear(&self) -> Result<(), Error> {
        loop {
            let mut held =
                self.client.list::<Cluster>(&cluster::filter(self.shard.as_deref())).await?.objects;
            held.retain(|cluster| cluster.view.as_ref().is_ok_and(Cluster::is_held));
            if held.is_empty() {
                break;
            }
            let clear = async |cluster: Object<Cluster>| {
                // The next pass finds what failed.
                self.client.patch(CLUSTER, &Patch::merge(&cluster, patch::without_hold(&cluster))).await.ok();
            };
            stream::iter(held).for_each_concurrent(crate::WORKERS, clear).await;
            sleep(SECOND_LOOK).await;
        }
        if let Some(key) = &self.binding
            && let Some(binding) = self.client.get_as::<Exists>(ROLE_BINDING, key).await?
        {
            self.client.delete(ROLE_BINDING, &binding).await?;
        }
        Ok(())
    }
}
