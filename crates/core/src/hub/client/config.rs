//! Finds the hub.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use http::header;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::{Client, Program, Transport};

/// The flags that say which hub to use.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct KubeconfigArgs {
    /// The hub's kubeconfig. Without it: KUBECONFIG, then the pod's own identity, then ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use, if not the current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

/// The flags of a controller's client.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Hub")]
#[doc(hidden)]
pub struct ClientArgs {
    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,

    /// Requests a second to the hub, on average; 0 for no limit
    #[arg(long, default_value = "0", value_name = "N", value_parser = rate)]
    pub(super) kube_api_qps: f64,

    /// Requests that may go at once above that rate
    #[arg(long, default_value = "100", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) kube_api_burst: u32,
}

fn rate(text: &str) -> Result<f64, String> {
    let usable = |rate: &f64| *rate == 0.0 || (0.001..=1e9).contains(rate);
    text.parse()
        .ok()
        .filter(usable)
        .ok_or_else(|| format!("{text:?} is neither 0 nor a rate of 0.001 or more"))
}

impl KubeconfigArgs {
    /// Loads the configuration. Nothing is sent yet.
    pub async fn connect(&self, program: Program) -> anyhow::Result<Client> {
        let mut config = self.load().await?;
        // kube would repeat writes, for minutes, on decisions that have gone stale.
        config.default_retry = false;
        let agent = format!("{}/{}", program.field_manager(), program.version);
        config.headers.push((header::USER_AGENT, agent.parse()?));
        let transport = Transport::new(config).context("setting up the connection to the hub")?;
        Ok(Client { transport: Arc::new(transport), program })
    }

    /// Unlike `Config::infer`, never passes over a broken kubeconfig to what may be another cluster.
    async fn load(&self) -> anyhow::Result<Config> {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let named = match &self.kubeconfig {
            Some(path) => {
                Kubeconfig::read_from(path).map(Some).with_context(|| path.display().to_string())?
            }
            None => Kubeconfig::from_env().context("loading KUBECONFIG")?,
        };
        let kubeconfig = match named {
            Some(kubeconfig) => kubeconfig,
            None if in_pod && self.context.is_none() => {
                return Config::incluster().context("loading the pod's service account");
            }
            None => Kubeconfig::read().context("no hub is named: set --kubeconfig or KUBECONFIG")?,
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Config::from_custom_kubeconfig(kubeconfig, &options).await.context("using the kubeconfig")
    }
}
