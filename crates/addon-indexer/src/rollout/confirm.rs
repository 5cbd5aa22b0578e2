//! Asks the API server whether the caches behind a hand-out are current. A watch can be dead for a minute
//! without a sign, and a precondition protects only the installation that is written.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::bail;
use hubside_core::{
    cache::Cache,
    client::{Client, Filter},
    label,
    object::{Exists, Key, Object},
};
use smol_str::SmolStr;
use tokio::sync::Mutex;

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
#[derive(Debug)]
pub(super) struct Confirmation {
    last: Option<Answer>,
    /// When the placements and decisions of that answer were last found current.
    selection_at: Option<Instant>,
    /// A list that begins after this shows the hand-outs of the previous leader or manager. `None` once the
    /// cache is known to show them: ours are counted as they are sent, so once is enough.
    needs_list_after: Option<Instant>,
}

impl Confirmation {
    /// For an add-on that has just become ours.
    pub(super) fn new() -> Self {
        Self { last: None, selection_at: None, needs_list_after: Some(Instant::now()) }
    }
}

/// The leader's last list of all installations, which serves every add-on.
///
/// A list by name would make the hub scan them all for each add-on, and within one request. On a large and
/// busy hub such requests time out, and their retries keep it busy.
#[derive(Debug)]
pub(super) struct InstallationList {
    began: Instant,
    /// By add-on, an installation that the cache did not catch up with.
    behind: BTreeMap<SmolStr, Key>,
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
    pub(super) last_list: &'a Mutex<Option<InstallationList>>,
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
        let placements = if selection_at.is_none() { &basis.placements[..] } else { &[] };
        let outcome = async {
            if basis.is_paced {
                self.confirm_installations(&basis.addon, &mut state.needs_list_after).await?;
            }
            self.ask(&basis.addon, placements).await
        };
        let outcome = outcome.await;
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
        state.selection_at = outcome.is_ok().then(|| selection_at.unwrap_or_else(Instant::now));
        state.last = Some(Answer { basis, at: Instant::now(), is_current: outcome.is_ok() });
        outcome.is_ok()
    }

    async fn confirm_installations(
        &self,
        addon: &SmolStr,
        after: &mut Option<Instant>,
    ) -> anyhow::Result<()> {
        let Some(earliest) = *after else { return Ok(()) };
        let mut last = self.last_list.lock().await;
        if last.as_ref().is_none_or(|list| list.began < earliest) {
            let began = Instant::now();
            let compared = self.compare(self.installations, Filter::default(), |_, _| true).await?;
            let behind = compared.behind.into_iter().map(|key| (key.name.clone(), key)).collect();
            *last = Some(InstallationList { began, behind });
        }
        let behind = last.as_ref().and_then(|list| list.behind.get(addon)).cloned();
        *after = behind.is_some().then(Instant::now);
        behind.map_or(Ok(()), |key| bail!(Behind { kind: self.installations.kind().name, key }))
    }

    async fn ask(&self, addon: &SmolStr, placements: &[Key]) -> anyhow::Result<()> {
        let named = |key: &Key| Filter {
            namespace: key.namespace.to_string(),
            fields: format!("metadata.name={}", key.name),
            ..Filter::default()
        };
        let addon = Key::named(addon.clone());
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

    /// The keys that pass `filter`, once the cache is as new as the hub for all of them.
    async fn catch_up<V>(
        &self,
        cache: &Cache<V>,
        filter: Filter,
        passes: impl Fn(&Key, &Object<V>) -> bool,
    ) -> anyhow::Result<BTreeSet<Key>> {
        let Compared { keys, behind } = self.compare(cache, filter, passes).await?;
        behind.into_iter().next().map_or(Ok(keys), |key| bail!(Behind { kind: cache.kind().name, key }))
    }

    /// Lists the metadata of what passes `filter`, and gives the cache a moment to become as new.
    /// `passes` is the same filter, for cached objects.
    async fn compare<V>(
        &self,
        cache: &Cache<V>,
        filter: Filter,
        passes: impl Fn(&Key, &Object<V>) -> bool,
    ) -> anyhow::Result<Compared> {
        let lacks = |(key, revision): &(Key, u64)| {
            cache.read().get(key).is_none_or(|cached| cached.revision() < *revision)
        };
        let (mut keys, mut newer) = (BTreeSet::new(), Vec::new());
        let each = |live: Object<Exists>| {
            newer.extend(Some((live.key.clone(), live.revision())).filter(lacks));
            keys.insert(live.key);
        };
        let revision = self.client.list_each(cache.kind(), &filter, each).await?;
        let start = Instant::now();
        loop {
            newer.retain(lacks);
            let is_gone = |cached: &&Object<V>| {
                passes(&cached.key, cached) && cached.revision() <= revision && !keys.contains(&cached.key)
            };
            let mut behind: Vec<Key> = newer.iter().map(|(key, _)| key.clone()).collect();
            behind.extend(
                cache.read().objects().map(AsRef::as_ref).filter(is_gone).map(|gone| gone.key.clone()),
            );
            if behind.is_empty() {
                return Ok(Compared { keys, behind });
            }
            if start.elapsed() > CATCH_UP {
                cache.suspect_stale();
                return Ok(Compared { keys, behind });
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

struct Compared {
    /// What the hub listed.
    keys: BTreeSet<Key>,
    /// What the cache lacks, has in an older version, or still has though it is gone.
    behind: Vec<Key>,
}

#[derive(Debug, thiserror::Error)]
#[error("our copy of {kind} {key} is not the hub's")]
struct Behind {
    kind: &'static str,
    key: Key,
}
