//! What to register. Karmada skips a step that nothing claims, but fails one that is claimed and not answered.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::{
        bundled,
        fix::Fixes,
        operation::Operation::{InterpretHealth, InterpretStatus},
        pair::Pair,
    },
    lua::customizations::Customizations,
    native::{custom::CustomKinds, reflection, registry},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Plan {
    /// The pairs that Karmada asks the webhook for.
    pub(crate) claims: BTreeSet<Pair>,
    /// Lua that answers inside Karmada, and so also while the webhook is down.
    pub(crate) stored: BTreeMap<Pair, String>,
}

impl Plan {
    /// Registers the pairs that `wants` picks among those that a script, a CRD or a fix answers. Without
    /// `is_fixed_only`, among all that have an answer.
    pub(crate) fn new(
        scripts: &Customizations,
        custom: &CustomKinds,
        fixes: Fixes,
        is_fixed_only: bool,
        wants: impl Fn(&Pair) -> bool,
    ) -> Self {
        let is_fixed = |&(api_version, kind, operation): &(&str, &str, _)| match operation {
            InterpretStatus => reflection::is_extended(kind, fixes),
            _ => !fixes.covering(api_version, kind, operation).is_empty(),
        };
        let native = registry::pairs(fixes).filter(|pair| !is_fixed_only || is_fixed(pair));
        let mut plan = Self::default();
        for pair in native.chain(scripts.pairs()).map(Pair::from).filter(&wants) {
            let is_native = scripts.find(&pair.api_version, &pair.kind, pair.operation).is_none();
            let script = reflection::script(&pair.kind, fixes);
            if let Some(script) = script.filter(|_| is_native && pair.operation == InterpretStatus) {
                plan.stored.insert(pair.clone(), script);
                if is_fixed_only {
                    continue;
                }
            }
            plan.claims.insert(pair);
        }
        let is_unscripted =
            |pair: &Pair| scripts.find(&pair.api_version, &pair.kind, pair.operation).is_none();
        for (pair, script) in custom.pairs().filter(|(pair, _)| wants(pair) && is_unscripted(pair)) {
            if let Some(script) = script {
                plan.stored.insert(pair, script);
            } else {
                plan.claims.insert(pair);
            }
        }
        // Karmada retries a failed InterpretStatus, and health with it. It never retries health alone.
        let healths = plan.claims.iter().filter(|pair| pair.operation == InterpretHealth);
        let statuses: Vec<_> = healths.map(|pair| pair.with(InterpretStatus)).collect();
        plan.claims.extend(statuses.into_iter().filter(|Pair { api_version, kind, operation }| {
            !bundled::reflects_status(api_version, kind)
                || scripts.find(api_version, kind, *operation).is_some()
        }));
        plan
    }

    /// What the fixes alone need.
    pub(crate) fn built_in(fixes: Fixes) -> Self {
        Self::new(&Customizations::default(), &CustomKinds::default(), fixes, true, |_| true)
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.claims.iter().chain(self.stored.keys())
    }
}
