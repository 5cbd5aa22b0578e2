//! Applies `--max-removals` to one add-on, and keeps its removal record on one of its installations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use hubside_core::{
    client::Patch,
    object::{Key, Object},
    queue::Next,
    write::{Outcome, Why, Writer},
};
use parking_lot::Mutex;
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    api::{
        Installation,
        removal::{Approval, RECORD_ANNOTATION, RemovalRecord},
    },
    confirm::{Check, Confirmer, Scope, Verdict},
    grace::Now,
    index::fleet::{Fleet, record_of},
    install::{
        installer::Installer,
        plan,
        removals::{HoldChange, Removals},
    },
    metrics::{DELETE, UPDATE},
};

/// So many removals take 170 kB, and all annotations of an object may take 256 KiB.
const MOST_STORED: usize = 5000;

type Holder = Arc<Object<Installation>>;

pub(super) struct Reviewer {
    pub(super) installer: Arc<Installer>,
    pub(super) confirmer: Arc<Confirmer>,
    pub(super) writer: Writer,
    /// By add-on, once its record has been read from the hub.
    pub(super) holders: Mutex<BTreeMap<SmolStr, Holders>>,
}

/// What the cache may not yet show about the installations that carry an add-on's record.
#[derive(Clone, Default)]
pub(super) struct Holders {
    /// As the hub last returned them.
    seen: BTreeMap<Key, Holder>,
    /// Those that could not be patched, so that one cluster does not stop the removals from all others.
    failed: BTreeSet<Key>,
}

impl Reviewer {
    pub(super) async fn reconcile(&self, addon: SmolStr) -> anyhow::Result<Next> {
        let (managed, concerned) = self.installer.with(|fleet, pending| {
            let concerned =
                pending.removals(&addon).is_some() || fleet.record_holders(&addon).next().is_some();
            (fleet.management(&addon).writes(), concerned)
        });
        if !managed {
            self.holders.lock().remove(&addon);
            self.installer.with(|_, pending| pending.forget_removals(&addon));
            return Ok(Next::Done);
        }
        // Before the first plan no removal waits, which would look like the end of a hold.
        if !self.holders.lock().contains_key(&addon) && concerned && self.installer.is_planning() {
            return Ok(self.restore(&addon).await);
        }
        let Some(mut holders) = self.holders.lock().get(&addon).cloned() else { return Ok(Next::Done) };
        let mut record = self.review(&addon);
        record.keep_newest(MOST_STORED);
        let outcome = self.store(&addon, &record, &mut holders).await;
        self.holders.lock().insert(addon.clone(), holders);
        outcome?;
        let expires_in =
            self.installer.with_removals(&addon, |removals| removals.expires_in(Now::read().time));
        Ok(expires_in.map_or(Next::Done, Next::After))
    }

    /// Takes up the stored record, once the cache is known to show the last write of the leader before us.
    async fn restore(&self, addon: &SmolStr) -> Next {
        let since = self.installer.grace.led_since().unwrap_or_else(Instant::now);
        let (installer, name) = (Arc::clone(&self.installer), addon.clone());
        let check = Check { scope: Scope::Installations, since };
        match self.confirmer.check(addon, check, move || installer.review_soon(name)).await {
            Verdict::Current => {}
            Verdict::Asked => return Next::After(Duration::ZERO),
            Verdict::Parked => return Next::Done,
            Verdict::Failed { retry_in, .. } => return Next::After(retry_in),
        }
        let hold = self.installer.with(|fleet, pending| {
            pending.edit_removals(addon, |removals| {
                let records = fleet.record_holders(addon).filter_map(|holder| record_of(holder));
                records.for_each(|record| removals.restore(record, Now::read()));
                removals.hold()
            })
        });
        if let Some(hold) = hold.filter(|hold| hold.removals > 0) {
            log(addon, &HoldChange::Began(hold));
        }
        self.holders.lock().insert(addon.clone(), Holders::default());
        Next::After(Duration::ZERO)
    }

    /// Returns the record to store.
    fn review(&self, addon: &SmolStr) -> RemovalRecord {
        self.installer.with(|fleet, pending| {
            let approval = fleet.addon(addon).and_then(|addon| addon.view.as_ref().ok()?.approval.as_deref());
            pending.edit_removals(addon, |removals| {
                if let Some(change) = removals.review(approval.and_then(Approval::parse), Now::read()) {
                    log(addon, &change);
                    self.queue(addon, removals.clusters());
                }
                removals.record().clone()
            })
        })
    }

    /// Puts the record on one installation, takes it off any other, and lets the permitted removals go.
    async fn store(
        &self,
        addon: &SmolStr,
        record: &RemovalRecord,
        holders: &mut Holders,
    ) -> anyhow::Result<()> {
        let (chosen, mut others) = self.installer.with(|fleet, pending| {
            let current = holders.current(fleet, addon);
            (
                holders
                    .choose(fleet, addon, &current, pending.removals(addon))
                    .filter(|_| !record.is_empty()),
                current,
            )
        });
        if let Some(chosen) = chosen {
            others.retain(|other| other.key != chosen.key);
            if record_of(&chosen) != Some(record) {
                let stored = self.patch(&chosen, Some(record), holders).await;
                stored.inspect_err(|error| self.report(addon, error))?;
            }
        }
        let mut outcome = Ok(());
        for other in &others {
            outcome = outcome.and(self.patch(other, None, holders).await);
        }
        self.queue(addon, self.installer.with_removals(addon, Removals::stored).iter());
        outcome
    }

    async fn patch(
        &self,
        holder: &Holder,
        record: Option<&RemovalRecord>,
        holders: &mut Holders,
    ) -> anyhow::Result<()> {
        // The record is no difference from the stock manager, so a dry run does not list it.
        if self.writer.is_dry_run() {
            return Ok(());
        }
        let (key, cache) = (&holder.key, &self.installer.caches.installations);
        let text = record.map(|record| json!(record).to_string());
        let patch =
            Patch::merge(holder, json!({ "metadata": { "annotations": { RECORD_ANNOTATION: text } } }))
                .any_version();
        let reason = if record.is_some() {
            "the removal record has changed"
        } else {
            "the removal record has expired or moved"
        };
        let error = match self.writer.patch(cache, &patch, Why { action: UPDATE, reason }).await {
            Outcome::Written(reply) => {
                holders.seen.insert(key.clone(), Arc::new(reply.parse()?));
                return Ok(());
            }
            Outcome::Failed(error) => error.into(),
            Outcome::Conflict | Outcome::DryRun => anyhow::anyhow!("it has gone or changed"),
        };
        holders.failed.insert(key.clone());
        Err(error.context(format!("cannot write the removal record of {key}")))
    }

    /// Lets the queries say why the removals wait.
    fn report(&self, addon: &SmolStr, error: &anyhow::Error) {
        self.installer.with(|_, pending| {
            for cluster in pending.removals(addon).map(Removals::unrecorded).unwrap_or_default() {
                pending.failed(&plan::pair(addon, &cluster), DELETE, format!("{error:#}"), Now::read().time);
            }
        });
    }

    fn queue<'a>(&self, addon: &SmolStr, clusters: impl Iterator<Item = &'a SmolStr>) {
        clusters.for_each(|cluster| self.installer.queue.add(plan::pair(addon, cluster)));
    }
}

impl Holders {
    /// The installations that carry a record, each at the newest version that we know.
    fn current(&mut self, fleet: &Fleet, addon: &str) -> Vec<Holder> {
        self.seen.retain(|key, seen| {
            fleet.installation(key).is_some_and(|cached| cached.revision() < seen.revision())
        });
        self.failed.retain(|key| fleet.installation(key).is_some());
        let cached = fleet.record_holders(addon).filter(|cached| !self.seen.contains_key(&cached.key));
        cached.chain(self.seen.values()).filter(|holder| record_of(holder).is_some()).cloned().collect()
    }

    /// An installation that stays: the present holder if it can, else the first that is wanted, else the first
    /// that is held. There is none when all are being removed, and then nothing is left to protect.
    fn choose(
        &mut self,
        fleet: &Fleet,
        addon: &str,
        current: &[Holder],
        removals: Option<&Removals>,
    ) -> Option<Holder> {
        let stays = |object: &Object<Installation>| {
            !object.deleting && !removals.is_some_and(|removals| removals.is_permitted(&object.key.namespace))
        };
        if let Some(holder) =
            current.iter().find(|holder| stays(holder) && !self.failed.contains(&holder.key))
        {
            return Some(Arc::clone(holder));
        }
        let is_waiting = |key: &Key| removals.is_some_and(|removals| removals.due(&key.namespace).is_some());
        let candidates =
            fleet.installations_of(addon).filter(|object| stays(object)).map(|object| &object.key);
        let key = candidates.min_by_key(|key| (self.failed.contains(key), is_waiting(key)))?;
        if self.failed.contains(key) {
            // All have failed, so each gets another turn.
            self.failed.clear();
        }
        self.seen.get(key).or(fleet.installations.get(key)).cloned()
    }
}

fn log(addon: &str, change: &HoldChange) {
    match change {
        HoldChange::Began(hold) => tracing::warn!(
            addon,
            removals = hold.removals,
            approve = hold.command(addon),
            "holding back removals: with the recent ones, they exceed --max-removals"
        ),
        HoldChange::Approved(hold) => {
            tracing::info!(addon, removals = hold.removals, "held removals are approved");
        }
        HoldChange::Ended => tracing::info!(addon, "removals are no longer held"),
    }
}
