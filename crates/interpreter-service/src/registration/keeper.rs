//! Keeps the registration in step while serving, and this replica unready until Karmada's calls would succeed.
//!
//! There is no leader. Each replica works out the same registration from all offers, and writes it if it differs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use hubside_core::{
    admin::{Readiness, Requirement},
    client::{Client, Patch},
    object::{Key, Object},
    shutdown::CancellationToken,
};
use serde_json::json;

use super::{
    definitions::Definitions,
    leftovers,
    manifest::{self, Endpoint},
    offer::{Offer, agree},
    plan::Plan,
    registered::{
        CONFIGURATION, CUSTOMIZATION, OLDEST_KUBERNETES, Registered, Stored, hides, kubernetes_version,
    },
    replicas::Replicas,
    trust::Trust,
};
use crate::{
    answers::Answers,
    api::{
        fix::{Fix, Fixes},
        pair::Pair,
    },
    metrics::METRICS,
};

/// The longest time between two rounds.
const PERIOD: Duration = Duration::from_secs(2);
/// A replica that cannot read the registration for this long serves anyway. Karmada may still be calling.
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Settings {
    pub(crate) name: String,
    pub(crate) lease: Key,
    pub(crate) endpoint: Endpoint,
    pub(crate) include_secrets: bool,
    pub(crate) fixes: Fixes,
    /// How often the CRDs and the API server's version are read.
    pub(crate) reload_interval: Duration,
}

pub(crate) struct Keeper {
    settings: Settings,
    client: Client,
    answers: Arc<Answers>,
    trust: Arc<Trust>,
    replicas: Replicas,
    definitions: Definitions,
    refreshed: Option<Instant>,
    readiness: Readiness,
    /// Met once, and for good: a later fault of ours must not take every replica out of its Service.
    admitted: Requirement,
    /// A requirement for each claimed script that this replica lacks.
    lacking: BTreeMap<Pair, Requirement>,
    /// When the registration was last read, or else when we started.
    last_read: Instant,
    /// What has been logged, so that a lasting state is logged once.
    said: BTreeSet<String>,
}

impl Keeper {
    pub(crate) fn new(
        settings: Settings,
        client: Client,
        answers: Arc<Answers>,
        trust: Arc<Trust>,
        readiness: Readiness,
    ) -> Self {
        METRICS.registration_in_step.set(0);
        Self {
            replicas: Replicas::new(&settings.name, settings.lease.clone()),
            admitted: readiness.require("Karmada to trust this replica, and to claim only what it answers"),
            definitions: Definitions::default(),
            refreshed: None,
            lacking: BTreeMap::new(),
            last_read: Instant::now(),
            said: BTreeSet::new(),
            settings,
            client,
            answers,
            trust,
            readiness,
        }
    }

    /// Runs until `stopping`. Nothing is withdrawn then.
    pub(crate) async fn run(&mut self, stopping: &CancellationToken) {
        let mut last_error = None;
        let rounds = async {
            loop {
                let started = Instant::now();
                let outcome = tokio::time::timeout(PATIENCE, self.round()).await;
                let outcome =
                    outcome.unwrap_or_else(|_| Err(anyhow!("Karmada's API server took over {PATIENCE:?}")));
                METRICS.registration_in_step.set(matches!(outcome, Ok(true)).into());
                if self.last_read < started {
                    self.replicas.forget();
                    if self.last_read.elapsed() > PATIENCE {
                        self.admitted.set(true);
                    }
                }
                let error = outcome.err().map(|error| format!("{error:#}"));
                if error.is_some() && error != last_error {
                    tracing::error!(error, "cannot keep the registration in step");
                }
                last_error = error;
                tokio::time::sleep(PERIOD.min(self.settings.reload_interval)).await;
            }
        };
        stopping.run_until_cancelled(rounds).await;
    }

    /// Takes this replica's offer back, once it no longer serves.
    pub(crate) async fn leave(&self) {
        if !matches!(tokio::time::timeout(PERIOD, self.replicas.leave(&self.client)).await, Ok(Ok(()))) {
            tracing::warn!(lease = %self.settings.lease, "cannot delete the Lease, so the others wait until it expires");
        }
    }

    /// Tells whether the registration is now as it should be.
    async fn round(&mut self) -> Result<bool> {
        // This is read before the Leases. Whoever sees it deleted by `unregister` then sees them marked too.
        let registered = Registered::read(&self.client, &self.settings.name).await?;
        let (claims, kept) = (registered.claims(), registered.scripted());
        let is_trusted = self.trust.observe(registered.authorities());
        self.require_scripts(&kept);
        if self.refreshed.is_none_or(|refreshed| refreshed.elapsed() >= self.settings.reload_interval) {
            self.refresh(&claims).await?;
        }
        let own = self.offer(&registered);
        let offers = self.replicas.exchange(&self.client, &own).await?;
        self.last_read = Instant::now();

        let answers_all = claims.iter().all(|pair| own.plan.claims.contains(pair) || kept.contains(pair));
        let Some(offers) = offers else {
            self.admitted.set(true);
            self.say_once(
                "unregistered: nothing is registered again until every replica has been replaced".into(),
            );
            return Ok(false);
        };
        if registered.configuration.is_some() && is_trusted && answers_all {
            self.admitted.set(true);
        }
        let mut agreed = agree(&Vec::from_iter(&offers), &kept);
        // Karmada refuses a second stored script for a pair, and asks no webhook for it.
        for (pair, script) in registered.taken() {
            agreed.plan.stored.remove(&pair);
            if let Some(warning) = hides(script, &pair, self.answers.fixes()) {
                self.say_once(warning);
            }
        }
        let stored = self.write_stored(&registered, &agreed).await;
        self.write_configuration(&registered, &agreed).await.context("writing the webhook configuration")?;
        stored.map(|()| self.lacking.is_empty())
    }

    /// A claimed script that has left the folder keeps answering. Without one, this replica is not ready.
    fn require_scripts(&mut self, kept: &BTreeSet<Pair>) {
        let scripts = self.answers.scripts.keep(kept);
        let lacks = |pair: &Pair| {
            kept.contains(pair) && scripts.find(&pair.api_version, &pair.kind, pair.operation).is_none()
        };
        self.lacking.retain(|pair, requirement| {
            requirement.set(!lacks(pair));
            lacks(pair)
        });
        for pair in kept.iter().filter(|pair| lacks(pair)) {
            self.lacking.entry(pair.clone()).or_insert_with(|| {
                let remedy = format!("unregister --kind {}/{}", pair.api_version, pair.kind);
                tracing::error!(%pair, remedy, "unready, because Karmada relies on a script that this replica lacks");
                self.readiness.require(format!("the script for {pair}, or for `{remedy}` to remove its claim"))
            });
        }
    }

    async fn refresh(&mut self, claims: &BTreeSet<Pair>) -> Result<()> {
        let version = kubernetes_version(&self.client).await?;
        let mut fixes = self.settings.fixes;
        if version < OLDEST_KUBERNETES && fixes.has(Fix::JobStatus) {
            fixes = fixes.without(Fix::JobStatus);
            self.say_once(format!(
                "job-status is left out, as Karmada's API server is Kubernetes {}.{}",
                version.0, version.1
            ));
        }
        self.definitions.refresh(&self.client, claims).await?;
        self.answers.set(fixes, self.definitions.kinds(false));
        self.refreshed = Some(Instant::now());
        Ok(())
    }

    fn offer(&self, registered: &Registered) -> Offer {
        let scripts = self.answers.scripts.in_folder();
        let wants = |pair: &Pair| self.settings.include_secrets || !pair.is_named("v1/Secret");
        let mut plan = Plan::new(&scripts, &self.definitions.kinds(true), self.answers.fixes(), true, wants);
        plan.claims.extend(registered.claims().into_iter().filter(|pair| self.definitions.is_frozen(pair)));
        let stored =
            registered.ours().filter_map(|stored| stored.view.as_ref().ok()).flat_map(Stored::scripts);
        plan.stored.extend(
            stored.filter(|(pair, _)| self.definitions.is_frozen(pair)).map(|(pair, lua)| (pair, lua.into())),
        );
        Offer {
            endpoint: self.settings.endpoint.clone(),
            scripted: scripts.pairs().map(Pair::from).filter(wants).collect(),
            authorities: self.trust.offer(),
            plan,
        }
    }

    async fn write_configuration(&self, registered: &Registered, agreed: &Offer) -> Result<()> {
        let authorities: Vec<_> = agreed.authorities.iter().cloned().collect();
        let mut wanted =
            manifest::configuration(&self.settings.name, &agreed.endpoint, &agreed.plan.claims, &authorities);
        wanted["metadata"]["annotations"] = manifest::annotations(&agreed.scripted);
        let written = match &registered.configuration {
            Some(Object { view: Ok(own), .. }) if own.says(&wanted) => return Ok(()),
            Some(configuration) => {
                self.client.patch(CONFIGURATION, &Patch::merge(configuration, wanted)).await
            }
            None => self.client.create(CONFIGURATION, "", &wanted).await,
        };
        // Another replica came first. The next round shows what it wrote.
        if written.is_err() {
            return Ok(super::unless_gone(written)?);
        }
        tracing::info!(
            claims = agreed.plan.claims.len(),
            authorities = authorities.len(),
            "wrote the registration"
        );

        let taken: BTreeSet<_> = registered.taken().map(|(pair, _)| pair).collect();
        let left = leftovers::leaving_some(&(&(&registered.claims() - &agreed.plan.claims) - &taken));
        if !left.is_empty() {
            let client = self.client.clone();
            tokio::spawn(async move {
                // Karmada needs a moment to stop asking.
                tokio::time::sleep(PERIOD).await;
                let failed =
                    |error: String| tracing::warn!(error, "cannot remove a condition that nothing updates");
                let removed = async {
                    leftovers::remove(&client, &leftovers::propagated(&client, &left).await?, failed).await
                };
                removed.await.unwrap_or_else(|error| failed(format!("{error:#}")));
            });
        }
        Ok(())
    }

    /// One script that Karmada refuses stops no other.
    async fn write_stored(&self, registered: &Registered, agreed: &Offer) -> Result<()> {
        let mut unwanted: BTreeMap<_, _> =
            registered.ours().map(|stored| (&*stored.key.name, stored)).collect();
        let mut outcome = Ok(());
        let mut note = |name: &str, written| {
            if let Err(error) = super::unless_gone(written) {
                outcome = Err(error).with_context(|| format!("writing the stored script {name}"));
            }
        };
        for wanted in manifest::customizations(&self.settings.name, &agreed.plan.stored) {
            let name = wanted["metadata"]["name"].as_str().unwrap_or_default();
            match unwanted.remove(name) {
                Some(Object { view: Ok(own), .. }) if own.spec == wanted["spec"] => {}
                Some(stored) => {
                    let patch = Patch::json(
                        stored,
                        vec![json!({"op": "add", "path": "/spec", "value": wanted["spec"]})],
                    );
                    note(name, self.client.patch(CUSTOMIZATION, &patch).await);
                }
                None => note(name, self.client.create(CUSTOMIZATION, "", &wanted).await),
            }
        }
        for (name, stored) in unwanted {
            note(name, self.client.delete(CUSTOMIZATION, stored).await);
        }
        outcome
    }

    fn say_once(&mut self, warning: String) {
        if !self.said.contains(&warning) {
            tracing::warn!(warning, "not everything is registered");
            self.said.insert(warning);
        }
    }
}
