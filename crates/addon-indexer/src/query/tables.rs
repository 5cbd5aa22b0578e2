//! The answers as tables.

use hubside_core::cli::Table;
use serde::Serialize;

use super::{AddonAnswer, ClusterAnswer, Explanation, PlacementAnswer, Row, Summary};
use crate::install::{plan::PairState, reason::names};

pub(crate) trait Answer: Serialize {
    fn table(&self) -> Table;
    /// What a table has no place for.
    fn warnings(&self) -> Vec<&String>;
}

impl Answer for Vec<Summary> {
    fn table(&self) -> Table {
        let row = |summary: &Summary| {
            let [installed, outdated, missing, unwanted, deleting] = PairState::COUNTED
                .map(|state| summary.counts.get(&state).map(usize::to_string).unwrap_or_default());
            let (addon, management) = (summary.addon.to_string(), summary.management.name().to_owned());
            [
                addon,
                management,
                installed,
                outdated,
                missing,
                unwanted,
                deleting,
                names(&summary.placements, ","),
            ]
        };
        Table::new(
            ["ADDON", "MANAGEMENT", "INSTALLED", "OUTDATED", "MISSING", "UNWANTED", "DELETING", "PLACEMENTS"],
            self.iter().map(row),
        )
    }

    fn warnings(&self) -> Vec<&String> {
        self.iter().flat_map(|summary| &summary.warnings).collect()
    }
}

impl Answer for AddonAnswer {
    fn table(&self) -> Table {
        rows(&self.clusters)
    }

    fn warnings(&self) -> Vec<&String> {
        self.summary.warnings.iter().collect()
    }
}

impl Answer for ClusterAnswer {
    fn table(&self) -> Table {
        rows(&self.addons)
    }

    fn warnings(&self) -> Vec<&String> {
        self.warnings.iter().collect()
    }
}

impl Answer for Explanation {
    fn table(&self) -> Table {
        rows([&self.row])
    }

    fn warnings(&self) -> Vec<&String> {
        self.warnings.iter().collect()
    }
}

impl Answer for PlacementAnswer {
    fn table(&self) -> Table {
        let rows = self.addons.iter().map(|user| {
            let (clusters, management) = (&user.would_uninstall, user.management.name().to_owned());
            [user.addon.to_string(), management, clusters.len().to_string(), names(clusters, ",")]
        });
        Table::new(["ADDON", "MANAGEMENT", "WOULD-UNINSTALL", "FROM"], rows)
    }

    fn warnings(&self) -> Vec<&String> {
        self.warnings.iter().collect()
    }
}

fn rows<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Table {
    let row = |Row { addon, cluster, state, reason, .. }: &Row| {
        [addon.as_str(), cluster, state.name(), reason].map(str::to_owned)
    };
    Table::new(["ADDON", "CLUSTER", "STATE", "REASON"], rows.into_iter().map(row))
}
