//! Asks the API server whether the caches behind a hand-out are current. A watch can be dead for a minute
//! without a sign, and a precondition protects only the installation that is written.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use hubside_core::{
    cache::{Cache, Store},
    client::{Client, Filter},
    label,
    object::{Exists, Key, Object},
};
use smol_str::SmolStr;

use crate::{
    api::{AddonConfigs, InstallationStatus, PLACEMENT_LABEL},
    index::{caches::Caches, fleet::placement_of},
    metrics::METRICS,
    rollout::{addon::Rollout, strategy::Type},
};

/// For how long one answer covers an add-on's hand-outs, or holds them back.
pub(super) const GOOD_FOR: Duration = Duration::from_secs(2);
/// Placements and decisions take more requests, and a cluster that leaves one is confirmed by itself.
const SELECTION_GOOD_FOR: Duration = Duration::from_secs(10);
/// How long a cache may take to catch up with an answer.
const CATCH_UP: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

/// What an add-on's hand-outs rest on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Basis {
    addon: SmolStr,
    placements: Vec<Key>,
    /// Whether a turn depends on the other installations.
    is_paced: bool,
}

impl Basis {
    pub(super) fn of(rollout: &Rollout) -> Self {
        let mut strategies = rollout.placements.iter().flat_map(|placement| &placement.pacer.strategy);
        Self {
            addon: rollout.addon.clone(),
            placements: rollout.placements.iter().filter_map(|placement| placement.key.clone()).collect(),
            is_paced: strategies.any(|strategy| strategy.r#type != Type::All),
        }
    }
}

/// The last answer for one add-on.
#[derive(Debug, Default)]
pub(super) struct Confirmation {
    last: Option<Answer>,
    /// When the placements and decisions of that answer were last found current.
    selection_at: Option<Instant>,
    /// Whether the cache is known to show the hand-outs of the previous leader or manager. Ours are counted
    /// as they are sent, so once is enough.
    knows_installations: bool,
}

#[derive(Debug)]
struct Answer {
    basis: Basis,
    at: Instant,
    is_current: bool,
}

pub(super) struct Confirmer<'a> {
    pub(super) client: &'a Client,
    pub(super) caches: &'a Caches,
    pub(super) addons: &'a Cache<AddonConfigs>,
    pub(super) installations: &'a Cache<InstallationStatus>,
}

impl Confirmer<'_> {
    /// Whether the caches are current, by a recent answer unless `afresh`. They may change meanwhile, so
    /// decide again.
    pub(super) async fn confirm(&self, state: &mut Confirmation, basis: Basis, afresh: bool) -> bool {
        let last = state.last.as_ref().filter(|last| last.basis == basis && !afresh);
        if let Some(last) = last.filter(|last| last.at.elapsed() < GOOD_FOR) {
            return last.is_current;
        }
        let selection_at = last.and(state.selection_at).filter(|at| at.elapsed() < SELECTION_GOOD_FOR);
        let with_installations = basis.is_paced && !state.knows_installations;
        let placements = if selection_at.is_none() { &basis.placements[..] } else { &[] };
        let outcome = self.ask(&basis.addon, placements, with_installations).await;
        METRICS.confirmed(match &outcome {
            Ok(()) => "current",
            Err(error) if error.is::<Behind>() => "stale",
            Err(_) => "error",
        });
        let failed_before = state.last.as_ref().is_some_and(|last| !last.is_current);
        if let Some(error) = outcome.as_ref().err().filter(|_| !failed_before) {
            let (addon, cause) = (basis.addon.as_str(), format!("{error:#}"));
            tracing::warn!(addon, cause, "holding back configs: cannot confirm that the cache is current");
        }
        state.knows_installations |= with_installations && outcome.is_ok();
        state.selection_at = outcome.is_ok().then(|| selection_at.unwrap_or_else(Instant::now));
        state.last = Some(Answer { basis, at: Instant::now(), is_current: outcome.is_ok() });
        outcome.is_ok()
    }

    async fn ask(&self, addon: &SmolStr, placements: &[Key], with_installations: bool) -> anyhow::Result<()> {
        let named = |key: &Key| Filter {
            namespace: key.namespace.to_string(),
            fields: format!("metadata.name={}", key.name),
            ..Filter::default()
        };
        let addon = Key::named(addon.clone());
        if with_installations {
            self.catch_up(self.installations, named(&addon), |key, _| key.name == addon.name).await?;
        }
        // An add-on may list any text. What no decision can carry as a label must not reach a selector.
        let could_select = |key: &&Key| {
            label::is_domain(&key.namespace) && label::is_domain(&key.name) && label::is_value(&key.name)
        };
        for placement in placements.iter().filter(could_select) {
            self.catch_up(&self.caches.placements, named(placement), |key, _| key == placement).await?;
            let labelled = Filter {
                namespace: placement.namespace.to_string(),
                labels: format!("{PLACEMENT_LABEL}={}", placement.name),
                ..Filter::default()
            };
            let decisions = &self.caches.decisions;
            let is_its = |_: &Key, decision: &_| placement_of(decision).as_ref() == Some(placement);
            for key in self.catch_up(decisions, labelled, is_its).await? {
                if let Some(Err(cause)) = decisions.get(&key).as_ref().map(|decision| &decision.view) {
                    bail!("PlacementDecision {key} is unreadable: {cause}");
                }
            }
        }
        self.catch_up(self.addons, named(&addon), |key, _| *key == addon).await.map(drop)
    }

    /// Lists the metadata of what passes `filter`, waits until the cache is as new, and returns the keys.
    /// `passes` is the same filter, for cached objects.
    async fn catch_up<V>(
        &self,
        cache: &Cache<V>,
        filter: Filter,
        passes: impl Fn(&Key, &Object<V>) -> bool,
    ) -> anyhow::Result<BTreeSet<Key>> {
        let live = self.client.list::<Exists>(cache.kind(), &filter).await?;
        let keys: BTreeSet<Key> = live.objects.iter().map(|object| object.key.clone()).collect();
        let behind = |store: &Store<V>| {
            let is_older = |live: &&Object<Exists>| {
                store.get(&live.key).is_none_or(|cached| cached.revision() < live.revision())
            };
            let is_gone = |cached: &&Object<V>| {
                passes(&cached.key, cached)
                    && cached.revision() <= live.revision
                    && !keys.contains(&cached.key)
            };
            let older = live.objects.iter().find(is_older).map(|live| live.key.clone());
            older.or_else(|| Some(store.objects().map(AsRef::as_ref).find(is_gone)?.key.clone()))
        };
        let start = Instant::now();
        loop {
            let Some(key) = behind(&cache.read()) else { return Ok(keys) };
            let is_late = start.elapsed() > CATCH_UP;
            if is_late {
                cache.suspect_stale();
            }
            ensure!(!is_late, Behind { kind: cache.kind().name, key });
            tokio::time::sleep(POLL).await;
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("our copy of {kind} {key} is not the hub's")]
struct Behind {
    kind: &'static str,
    key: Key,
}
