//! `status`, for a person.

use hubside_core::{
    cli::{escape, format_duration},
    object::Key,
};

use super::{InstanceStatus, Status};
use crate::settings::{BrakeStatus, Protection};

/// `-o json` has them all.
const NAMES_SHOWN: usize = 10;

impl Status {
    pub(super) fn text(&self) -> String {
        let verdict = if self.protected { "in force" } else { "NOT in force" };
        let mut lines = vec![("Protection", verdict.to_owned())];
        lines.extend(self.problems.iter().map(|problem| ("Problem", problem.clone())));
        for instance in &self.instances {
            lines.extend([
                ("Leader", instance.leader()),
                ("Brake", instance.brake()),
                ("Delays", instance.delays()),
            ]);
        }
        for (name, clusters) in
            [("Held", &self.held), ("Tainted", &self.tainted), ("Cordoned", &self.cordoned)]
        {
            let counted = format!("{} of {}: {}", clusters.len(), self.clusters, list(clusters));
            lines.push((name, if clusters.is_empty() { "none".to_owned() } else { counted }));
        }
        lines.extend(self.warnings.iter().map(|warning| ("Warning", warning.clone())));
        let line = |(name, text): &(&str, String)| format!("{:12}{}", format!("{name}:"), escape(text));
        lines.iter().map(line).collect::<Vec<_>>().join("\n") + "\n"
    }
}

impl InstanceStatus {
    fn leader(&self) -> String {
        let shard = self.settings.cluster_selector.as_ref().map(|selector| format!(", for {selector}"));
        format!(
            "{} (Lease {}{})",
            self.leader.as_deref().unwrap_or("none"),
            self.lease,
            shard.unwrap_or_default()
        )
    }

    fn brake(&self) -> String {
        let (threshold, BrakeStatus { since, silent, counted, .. }) =
            (self.settings.protection.brake_threshold, self.settings.brake);
        let count = format!("{silent} of {counted} clusters are silent, and the threshold is {threshold}");
        match since {
            _ if threshold.0.is_none() => "off".to_owned(),
            _ if self.leader.is_none() => "unknown".to_owned(),
            Some(since) => format!("ENGAGED since {since:.0}: {count}"),
            None => format!("not engaged: {count}"),
        }
    }

    fn delays(&self) -> String {
        let Protection { taint_after, untaint_after, .. } = self.settings.protection;
        format!(
            "taint after {}, untaint after {}",
            format_duration(taint_after),
            format_duration(untaint_after)
        )
    }
}

pub(super) fn list(keys: &[Key]) -> String {
    let names = keys.iter().take(NAMES_SHOWN).map(Key::to_string).collect::<Vec<_>>().join(", ");
    match keys.len().saturating_sub(NAMES_SHOWN) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
