//! The flags that say which hub to use, and how fast.

use std::{env, path::PathBuf, sync::Arc};

use anyhow::Context;

use super::{
    Client, Program, Transport,
    connection::Connection,
    kubeconfig::{self, Identity},
};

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
pub(crate) struct ClientArgs {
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
    /// The flags that were given, for a command line that must go to the same hub. kubectl has the same ones.
    pub fn flags(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
        kubeconfig.chain(self.context.iter().map(|name| format!("--context={name}"))).collect()
    }

    /// Loads the configuration, and runs its credential plugin. Nothing is sent yet.
    pub async fn connect(&self, program: Program) -> anyhow::Result<Client> {
        let user_agent = format!("{}/{}", program.field_manager(), program.version).parse()?;
        let identity =
            Identity { paths: self.paths()?, context: self.context.clone(), user_agent, has_files: false };
        Ok(Client { transport: Arc::new(Transport::new(Connection::open(identity).await?)), program })
    }

    /// Unlike `Config::infer`, never passes over a broken kubeconfig to what may be another cluster.
    fn paths(&self) -> anyhow::Result<Vec<PathBuf>> {
        if let Some(path) = &self.kubeconfig {
            return Ok(vec![path.clone()]);
        }
        if let Some(paths) = kubeconfig::paths_from_env()? {
            return Ok(paths);
        }
        if env::var_os("KUBERNETES_SERVICE_HOST").is_some() && self.context.is_none() {
            return Ok(Vec::new());
        }
        let default = env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        Ok(vec![default.context("no hub is named: set --kubeconfig or KUBECONFIG")?])
    }
}
