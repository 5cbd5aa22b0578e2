//! Finds the settings that a command answers by, so that it needs none of an instance's flags.

use hubside_core::{
    cli,
    instance::{self, Instance},
    source::Source,
};
use smol_str::SmolStr;

use crate::{
    PROGRAM,
    settings::{self, DEFAULT_LIFECYCLE, OptionalBool, Settings},
};

/// Answers as an instance with other flags would.
#[derive(Debug, Default, clap::Args)]
pub(crate) struct Overrides {
    /// Take only the add-ons with this lifecycle for ours [default: hubside, and that of each running instance]
    #[arg(long, value_name = "VALUE", value_parser = settings::lifecycle)]
    pub(crate) lifecycle: Option<SmolStr>,

    /// Answer as if the instance had this flag
    #[arg(long, optional_bool())]
    keep_offline: Option<bool>,

    /// Answer as if the instance had this flag
    #[arg(long, optional_bool())]
    copy_annotations: Option<bool>,

    /// Answer as if the instance had this flag
    #[arg(long, optional_bool())]
    rollout: Option<bool>,
}

/// The instances whose add-ons a command takes for ours.
pub(crate) struct Instances {
    /// The first is that of `--lifecycle`, or of its default.
    pub(crate) settings: Vec<Settings>,
    published: Vec<Instance<Settings>>,
}

impl Instances {
    pub(crate) async fn find(source: &Source, flags: &Overrides) -> Self {
        let published = instance::find::<Settings>(source, PROGRAM).await.unwrap_or_else(|error| {
            if flags.lifecycle.is_none() {
                cli::warn(&format!("assuming an instance with the default flags: {error:#}"));
            }
            Vec::new()
        });
        let lifecycle = flags.lifecycle.clone().unwrap_or_else(|| DEFAULT_LIFECYCLE.into());
        let named = published.iter().map(|found| &found.settings).find(|found| found.lifecycle == lifecycle);
        let mut settings =
            vec![named.cloned().unwrap_or_else(|| Settings { lifecycle, ..Settings::default() })];
        // A Lease outlives its instance, so only one with a leader shows that another lifecycle is managed.
        let running = published.iter().filter(|found| found.leader.is_some() && flags.lifecycle.is_none());
        settings.extend(running.map(|found| found.settings.clone()));
        for settings in &mut settings {
            settings.keep_offline = flags.keep_offline.unwrap_or(settings.keep_offline);
            settings.copy_annotations = flags.copy_annotations.or(settings.copy_annotations);
            settings.rollout = flags.rollout.unwrap_or(settings.rollout);
        }
        Self { settings, published }
    }

    /// The leader of the instance with this lifecycle.
    pub(crate) fn leader(&self, lifecycle: &str) -> Option<&str> {
        self.published.iter().find(|found| found.settings.lifecycle == lifecycle)?.leader.as_deref()
    }
}
