//! Whether the stock controllers are really stood down. A chart cannot always look, so `status` and the leader do.

use std::time::Duration;

use hubside_core::{
    client::{Client, Error, Filter},
    events::{Event, Events},
    leader::Leadership,
    object::{Exists, Key, Kind},
};
use tokio::time::{Instant, sleep};

use crate::api::install::{Binding, Deployment, Policy, SERVICE_ACCOUNT};

const LABEL: &str = "hubside.io/take-over=true";
const PERIOD: Duration = Duration::from_mins(1);
/// At an install, the policy comes a moment after the pods.
const SECOND_LOOK: Duration = Duration::from_secs(10);
/// The API server forgets an Event after an hour.
const REPEAT: Duration = Duration::from_mins(30);

/// What lets the stock controller override the instance with this `lease` and `shard`, if anything.
pub(crate) async fn problem(
    client: &Client,
    lease: &Key,
    shard: Option<&str>,
) -> Result<Option<String>, Error> {
    let filter = Filter { labels: LABEL.to_owned(), ..Filter::default() };
    let policies = match client.list::<Policy>(&filter).await {
        Err(Error::NotServed(_)) => return Ok(Some("the take-over needs Kubernetes 1.30".to_owned())),
        policies => policies?.objects,
    };
    let mut problem = "no admission policy stands the stock controller down: set takeOver.enabled".to_owned();
    for binding in client.list::<Binding>(&filter).await?.objects {
        let Ok(Binding { metadata, spec }) = binding.view else { continue };
        let applies = metadata.annotations.cluster_selector == shard.unwrap_or_default()
            && spec.validation_actions.iter().any(|action| action == "Deny");
        let policy = policies.iter().find(|policy| applies && policy.key.name == spec.policy_name);
        let Some(Ok(policy)) = policy.map(|policy| &policy.view) else { continue };
        let Some(account) = stock_account(policy) else { continue };

        let param = Key::new(spec.param_ref.namespace, spec.param_ref.name);
        if client.get_as::<Exists>(SERVICE_ACCOUNT, &account).await?.is_none() {
            problem = format!(
                "the policy binds the ServiceAccount {account}, which does not exist: set \
                 takeOver.serviceAccount.namespace, which in OCM's Hosted mode is the ClusterManager's name"
            );
        } else if is_closed(client, policy, &param, lease).await? {
            return Ok(None);
        } else {
            problem = format!(
                "the policy has failed open, as the {} {param} is not ours at work",
                policy.spec.param_kind.kind
            );
        }
    }
    Ok(Some(problem))
}

fn stock_account(policy: &Policy) -> Option<Key> {
    let (_, user) = policy.spec.match_conditions.first()?.expression.split_once("system:serviceaccount:")?;
    let (namespace, name) = user.trim_end_matches(['"', '\'']).split_once(':')?;
    Some(Key::new(namespace, name))
}

async fn is_closed(client: &Client, policy: &Policy, param: &Key, lease: &Key) -> Result<bool, Error> {
    if policy.spec.param_kind.kind == Kind::LEASE.name {
        return Ok(param == lease);
    }
    let deployment = client.get::<Deployment>(param).await?;
    Ok(deployment.is_some_and(|found| found.view.is_ok_and(|view| view.has_ready_replica())))
}

/// Warns, in the log and with an Event on our Lease, for as long as there is a [`problem`].
pub(crate) async fn follow(client: Client, leadership: Leadership, events: Events, shard: Option<String>) {
    let (mut last, mut reported) = (None, None::<Instant>);
    while let Some(lease) = leadership.lease() {
        let found = problem(&client, &lease.key, shard.as_deref()).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot tell whether the take-over is in force");
            None
        });
        let is_news = found != last;
        if is_news {
            (last, reported) = (found, None);
        } else if let Some(problem) = found.filter(|_| reported.is_none_or(|at| at.elapsed() > REPEAT)) {
            let note = format!("The stock taint controller overrides the protection, as {problem}.");
            tracing::warn!(problem, "the take-over is not in force");
            events.record(Event::warning(Kind::LEASE, &lease, "TakeOverIneffective", note));
            reported = Some(Instant::now());
        }
        sleep(if is_news { SECOND_LOOK } else { PERIOD }).await;
    }
}
