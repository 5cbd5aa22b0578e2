//! Which add-ons an instance manages, and what it does for them. A leader publishes this on its Lease, from which
//! the commands read it.

use std::{str::FromStr, time::Duration};

use clap::{Arg, builder::BoolishValueParser};
use hubside_core::{cli::duration, object::Object};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::api::{Addon, STOCK, Strategy};

pub(crate) const DEFAULT_LIFECYCLE: &str = "hubside";
/// A share of a large fleet is still too many to lose unasked.
const LARGEST_SHARE: usize = 50;

#[derive(Clone, Debug, Deserialize, Serialize, clap::Args)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Settings {
    /// Manage the add-ons whose lifecycle annotation has this value. addon-manager also takes those without one
    #[arg(long, default_value = DEFAULT_LIFECYCLE, value_name = "VALUE", value_parser = lifecycle)]
    pub(crate) lifecycle: SmolStr,

    /// Remove no installation from a cluster that is offline or drained
    #[arg(long, default_value_t = true)]
    pub(crate) keep_offline: bool,

    /// Copy a cluster's add-on annotations to its installations [default: if the hub's OCM does, from 1.3 on]
    #[arg(long, optional_bool())]
    pub(crate) copy_annotations: Option<bool>,

    /// Roll out the add-ons' configs, and report their progress in their status
    #[arg(long, default_value_t = true)]
    pub(crate) rollout: bool,

    /// The least time for which an agent that reports its health must stay healthy with a new config
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = duration)]
    pub(crate) health_soak: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lifecycle: DEFAULT_LIFECYCLE.into(),
            keep_offline: true,
            copy_annotations: None,
            rollout: true,
            health_soak: Duration::from_secs(30),
        }
    }
}

/// A flag that is spelled like our other booleans, but has no default.
pub(crate) trait OptionalBool {
    fn optional_bool(self) -> Self;
}

impl OptionalBool for Arg {
    fn optional_bool(self) -> Self {
        self.value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
    }
}

pub(crate) fn lifecycle(value: &str) -> Result<SmolStr, &'static str> {
    match value {
        "" => Err("an empty value marks add-ons that their own manager installs"),
        "self" => Err("`self` marks add-ons that their own manager installs"),
        value => Ok(value.into()),
    }
}

impl Settings {
    pub(crate) fn manages(&self, addon: &Addon) -> bool {
        addon.lifecycle.as_deref().unwrap_or(STOCK) == self.lifecycle
    }

    pub(crate) fn replaces_stock(&self) -> bool {
        self.lifecycle == STOCK
    }

    /// What an add-on of ours goes without, if anything.
    pub(crate) fn warning(&self, addon: &Addon) -> Option<&'static str> {
        (self.manages(addon) && addon.declares_configs() && !self.rollout).then_some(
            "the add-on declares configs, but addon-indexer runs with --rollout=false: it does not roll them out \
             or set the Configured condition, without which some add-ons never deploy their agent",
        )
    }
}

/// How many of an add-on's installations may go without an approval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MaxRemovals {
    /// Nothing is ever held.
    None,
    Count(usize),
    Percent(u8),
}

impl MaxRemovals {
    pub(crate) fn of(self, installations: usize) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Count(count) => Some(count),
            Self::Percent(share) => Some((installations * usize::from(share) / 100).clamp(1, LARGEST_SHARE)),
        }
    }
}

impl FromStr for MaxRemovals {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share <= 100).map(Self::Percent),
            None if text == "none" => Some(Self::None),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or("give a count, a whole share of up to 100%, or none")
    }
}

/// What an instance writes for an add-on.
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
    pub(crate) fn of(addon: Option<&Object<Addon>>, instances: &[Settings]) -> Self {
        let Some(addon) = addon else { return Self::Absent };
        match &addon.view {
            Err(_) => Self::Unreadable,
            // Writing now would fight the garbage collector.
            Ok(_) if addon.deleting => Self::Deleting,
            Ok(view) if !instances.iter().any(|settings| settings.manages(view)) => Self::Unmanaged,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_at_least_1_and_at_most_50() {
        let limit = |text: &str, installations| text.parse::<MaxRemovals>().map(|max| max.of(installations));
        for (installations, want) in [(0, 1), (5, 1), (9, 1), (15, 3), (30, 6), (3000, 50)] {
            assert_eq!(limit("20%", installations), Ok(Some(want)), "of {installations}");
        }
        assert_eq!([limit("0", 9), limit("70", 9), limit("none", 9)], [Ok(Some(0)), Ok(Some(70)), Ok(None)]);
        for text in ["", "%", "-1", "101%", "2.5%", "all"] {
            assert!(limit(text, 9).is_err(), "{text}");
        }
    }
}
