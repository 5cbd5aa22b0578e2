//! The flags that say which add-ons an instance manages, and what it does for them. `run` and the queries
//! share them, so that they agree.

use hubside_core::object::Object;
use serde::Serialize;
use smol_str::SmolStr;

use crate::api::{Addon, STOCK, Strategy};

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Settings {
    #[command(flatten)]
    pub(crate) lifecycle: Lifecycle,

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

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Lifecycle {
    /// Manage only the add-ons whose lifecycle annotation has this value [default: those with none, or with
    /// addon-manager]
    #[arg(long = "lifecycle", value_name = "VALUE", value_parser = Self::parse_value)]
    pub(crate) value: Option<SmolStr>,
}

impl Lifecycle {
    fn parse_value(value: &str) -> Result<SmolStr, &'static str> {
        match value {
            "" => Err("an empty value marks add-ons that their own manager installs"),
            "self" => Err("`self` marks add-ons that their own manager installs"),
            value => Ok(value.into()),
        }
    }

    /// Whether an add-on with this lifecycle annotation is ours.
    pub(crate) fn accepts(&self, annotation: Option<&str>) -> bool {
        match &self.value {
            None => annotation.is_none_or(|value| value == STOCK),
            Some(ours) => annotation == Some(ours),
        }
    }

    pub(crate) fn manages(&self, addon: &Addon) -> bool {
        self.accepts(addon.lifecycle.as_deref())
    }
}

/// What this instance writes for an add-on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Management {
    /// We install, remove, and keep owners and annotations.
    Placed,
    /// We keep only the owner reference.
    Manual,
    Unmanaged,
    Deleting,
    Unreadable,
    Absent,
}

impl Management {
    pub(crate) fn of(addon: Option<&Object<Addon>>, lifecycle: &Lifecycle) -> Self {
        let Some(addon) = addon else { return Self::Absent };
        match &addon.view {
            Err(_) => Self::Unreadable,
            // Writing now would fight the garbage collector.
            Ok(_) if addon.deleting => Self::Deleting,
            Ok(view) if !lifecycle.manages(view) => Self::Unmanaged,
            Ok(view) if view.strategy == Strategy::Placements => Self::Placed,
            Ok(_) => Self::Manual,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Placed => "placed",
            Self::Manual => "manual",
            Self::Unmanaged => "unmanaged",
            Self::Deleting => "deleting",
            Self::Unreadable => "unreadable",
            Self::Absent => "absent",
        }
    }

    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::Placed | Self::Manual)
    }
}

impl Settings {
    /// What the add-on loses by having been taken from the stock manager, if it loses anything.
    pub(crate) fn warning(&self, addon: &Addon) -> Option<&'static str> {
        let is_taken = !addon.is_stock_managed() && !addon.is_self_managed();
        (addon.declares_configs() && !self.rollout && is_taken).then_some(
            "the add-on declares configs, but the stock manager skips it: without --rollout nothing rolls them \
             out or sets the Configured condition, without which some add-ons never deploy their agent",
        )
    }
}
