//! Applies the holds to one add-on, and keeps its hold and its removal record in its annotations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use anyhow::Context;
use hubside_core::{
    client::Patch,
    events::{Event, Events},
    object::Object,
    queue::Next,
    write::{Outcome, Why, Writer},
};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use smol_str::SmolStr;

use crate::{
    api::{
        Addon,
        removal::{
            self, APPROVAL_ANNOTATION, Approval, HAND_BACK_ANNOTATION, HOLD_ANNOTATION, RECORD_ANNOTATION,
            Stored,
        },
    },
    index::fleet::record_of,
    install::{
        holds::Situation,
        installer::Installer,
        plan,
        removals::{HoldChange, Removals},
    },
    metrics::{DELETE, RECORD},
    sent::Sent,
};

pub(super) struct Reviewer {
    pub(super) installer: Arc<Installer>,
    pub(super) writer: Writer,
    pub(super) events: Events,
    /// By add-on.
    pub(super) known: Mutex<BTreeMap<SmolStr, Known>>,
}

/// What we have read or written of an add-on's annotations. Anything else is another leader's, and is taken up.
/// Our patch carries the add-on's version, so it fails unless we have seen that leader's last write.
#[derive(Default)]
pub(super) struct Known {
    stored: Stored,
    sent: Option<Sent>,
    /// The uids of the installations whose record has been taken up.
    migrated: BTreeSet<SmolStr>,
}

impl Reviewer {
    pub(super) async fn reconcile(self: Arc<Self>, name: SmolStr) -> anyhow::Result<Next> {
        // Before the first plan no removal waits, which would look like the end of a hold.
        if !self.installer.is_planning() {
            return Ok(Next::Done);
        }
        let (addon, is_ours) = self
            .installer
            .caches
            .read(|fleet| (fleet.addon(&name).cloned(), fleet.management(&name).writes()));
        let Some((addon, view)) = addon.as_deref().and_then(|addon| Some((addon, addon.view.as_ref().ok()?)))
        else {
            self.forget(&name);
            return Ok(Next::Done);
        };
        if !is_ours {
            return self.let_go(addon, view).await;
        }
        let now = Instant::now();
        if let Some(wait) = self.with(&name, |known| known.sent.as_ref()?.wait(&addon.resource_version, now))
        {
            return Ok(Next::After(wait));
        }
        let stored = self.review(addon, view, now);
        if !self.store(addon, view, stored).await.inspect_err(|error| self.report(&name, error))? {
            return Ok(Next::Retry);
        }
        self.queue(&name, self.installer.with_removals(&name, Removals::stored));
        self.finish_migration(&name).await?;
        let next = self.installer.with_removals(&name, |removals| removals.next_review(Instant::now()));
        Ok(next.map_or(Next::Done, Next::After))
    }

    /// Returns what the annotations should be.
    fn review(&self, addon: &Object<Addon>, view: &Addon, now: Instant) -> Stored {
        let name = &addon.key.name;
        self.installer.with(|fleet, pending| {
            pending.edit_removals(name, |removals| {
                self.with(name, |known| {
                    let is_outdated =
                        known.sent.as_ref().is_some_and(|sent| sent.is_on(&addon.resource_version));
                    if known.stored != view.stored && !is_outdated {
                        known.stored = view.stored.clone();
                        removals.restore(&view.record(), view.hold().map(|hold| hold.since), now);
                    }
                    let holders =
                        fleet.record_holders(name).filter(|holder| known.migrated.insert(holder.uid.clone()));
                    for record in holders.filter_map(|holder| record_of(holder)) {
                        removals.migrate(record, now);
                    }
                });
                if removals.is_empty() {
                    return Stored::default();
                }
                let review = removals.review(&Situation::of(fleet, name, view), now);
                self.queue(name, review.released);
                if let Some(change) = review.change {
                    self.announce(addon, &change);
                }
                Stored::of(removals.hold(), removals.record())
            })
        })
    }

    /// Takes our annotations off an add-on that has gone to another manager.
    async fn let_go(&self, addon: &Object<Addon>, view: &Addon) -> anyhow::Result<Next> {
        let name = &addon.key.name;
        let has_our_hold =
            view.hold().is_some_and(|hold| hold.lifecycle == self.installer.caches.settings.lifecycle);
        let is_unchanged = self.known.lock().get(name).is_some_and(|known| known.stored == view.stored);
        // Another instance takes the hold and the record over, and we cannot tell whether one runs.
        let nobody_takes_over = view.is_stock_managed() || view.is_self_managed();
        if (has_our_hold || is_unchanged)
            && nobody_takes_over
            && !addon.deleting
            && !self.store(addon, view, Stored::default()).await?
        {
            return Ok(Next::Retry);
        }
        self.forget(name);
        Ok(Next::Done)
    }

    /// Returns whether the add-on now has these annotations.
    async fn store(&self, addon: &Object<Addon>, view: &Addon, stored: Stored) -> anyhow::Result<bool> {
        // The annotations are no difference from the stock manager, so a dry run does not list them.
        if stored == view.stored || self.writer.is_dry_run() {
            return Ok(true);
        }
        let mut annotations = json!({ HOLD_ANNOTATION: stored.hold, RECORD_ANNOTATION: stored.record });
        if stored.hold.is_none() {
            // Both are spent. One that was left lying would let the next hand-back pass.
            if view.approval.as_deref().and_then(Approval::parse).is_some() {
                annotations[APPROVAL_ANNOTATION] = json!(null);
            }
            if view.stored.hold.is_some() {
                annotations[HAND_BACK_ANNOTATION] = json!(null);
            }
        }
        let patch = Patch::merge(addon, json!({ "metadata": { "annotations": annotations } }));
        let why = Why { action: RECORD, reason: "its hold or its recent removals have changed" };
        match self.writer.patch(&self.installer.caches.addons, &patch, why).await {
            Outcome::Written(_) => {
                let sent = Some(Sent::new(&addon.resource_version, None, Instant::now()));
                self.with(&addon.key.name, |known| (known.stored, known.sent) = (stored, sent));
                Ok(true)
            }
            Outcome::Conflict | Outcome::DryRun => Ok(false),
            Outcome::Failed(error) => Err(error).context("cannot write the removal record to the add-on"),
        }
    }

    /// Takes the record off the installations that carry one, now that the add-on has it.
    async fn finish_migration(&self, name: &SmolStr) -> anyhow::Result<()> {
        let (caches, migrated) = (&self.installer.caches, self.with(name, |known| known.migrated.clone()));
        let mut holders: Vec<_> = caches.read(|fleet| fleet.record_holders(name).cloned().collect());
        holders.retain(|holder| migrated.contains(&holder.uid) && !self.writer.is_dry_run());
        for holder in &holders {
            let patch =
                Patch::merge(holder, json!({ "metadata": { "annotations": { RECORD_ANNOTATION: null } } }));
            let why = Why { action: RECORD, reason: "the removal record has moved to the add-on" };
            if let Outcome::Failed(error) =
                self.writer.patch(&caches.installations, &patch.any_version(), why).await
            {
                return Err(error)
                    .with_context(|| format!("cannot take the removal record off {}", holder.key));
            }
        }
        Ok(())
    }

    fn announce(&self, object: &Object<Addon>, change: &HoldChange) {
        let (addon, kind) = (object.key.name.as_str(), self.installer.caches.addons.kind());
        self.events.record(match change {
            HoldChange::Began(hold) => {
                let (cause, approve) = (hold.summary(), removal::how_to_approve(addon, hold.approval));
                tracing::warn!(addon, removals = hold.removals, cause, approve, "holding back removals");
                Event::warning(kind, object, "RemovalsHeld", format!("{cause:.600}. {approve}"))
            }
            HoldChange::Approved(removals) => {
                tracing::info!(addon, removals, "held removals are approved");
                Event::normal(
                    kind,
                    object,
                    "RemovalsApproved",
                    format!("Approved: {removals} of its removals"),
                )
            }
            HoldChange::Ended => {
                tracing::info!(addon, "removals are no longer held");
                Event::normal(kind, object, "HoldEnded", "No removal is held any more")
            }
        });
    }

    /// Lets the queries say why the removals wait.
    fn report(&self, addon: &SmolStr, error: &anyhow::Error) {
        self.installer.with(|_, pending| {
            for cluster in pending.removals(addon).map(Removals::unrecorded).unwrap_or_default() {
                pending.failed(&plan::pair(addon, &cluster), DELETE, format!("{error:#}"), Timestamp::now());
            }
        });
    }

    fn queue(&self, addon: &SmolStr, clusters: Vec<SmolStr>) {
        for cluster in clusters {
            self.installer.queue.add(plan::pair(addon, &cluster));
        }
    }

    fn with<T>(&self, addon: &SmolStr, visit: impl FnOnce(&mut Known) -> T) -> T {
        visit(self.known.lock().entry(addon.clone()).or_default())
    }

    fn forget(&self, addon: &SmolStr) {
        self.known.lock().remove(addon);
        self.installer.with(|_, pending| pending.forget_removals(addon));
    }
}
