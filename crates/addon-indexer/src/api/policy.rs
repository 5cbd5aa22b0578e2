//! The flags that change what an installation needs. `run` and the queries share them, so that they agree.

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Policy {
    /// Remove no installation while its cluster has OCM's unreachable or unavailable taint
    #[arg(long)]
    pub(crate) keep_offline: bool,

    /// Copy a cluster's add-on annotations to its installations, as OCM does from 1.3 on
    #[arg(long, default_value_t = true)]
    pub(crate) copy_annotations: bool,

    /// Also roll out the add-ons' configs, and report their progress in their status
    #[arg(long)]
    pub(crate) rollout: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { keep_offline: false, copy_annotations: true, rollout: false }
    }
}
