//! Evicts the placements that `move` has previewed, and follows each to its new cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use hubside_core::{
    client::Client,
    object::{Key, Object},
};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Row;
use crate::{
    api::{
        EVICTION, Eviction, Step,
        names::{Name, list},
    },
    command::{
        input,
        output::{progress, warn},
    },
    follow::evict::Verdict,
    schedule::cycle,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

struct Move<'a> {
    row: &'a mut Row,
    /// Until KubeFleet has answered it.
    eviction: Option<Key>,
    /// What it was last said to wait for.
    waits_for: String,
}

/// Records in each row how it ended. A `timeout` of zero is none.
pub(super) async fn carry_out(client: &Client, from: &Name, rows: &mut [Row], timeout: Duration) {
    let mut moves = Vec::new();
    for row in rows.iter_mut().filter(|row| row.forecast.verdict == Verdict::Moves && row.error.is_none()) {
        match evict(client, &row.placement, from).await {
            Ok(eviction) => moves.push(Move { row, eviction: Some(eviction), waits_for: String::new() }),
            Err(error) => row.error = Some(format!("{error:#}")),
        }
    }
    let started = Instant::now();
    while !moves.is_empty() && (timeout.is_zero() || started.elapsed() < timeout) {
        sleep(POLL_INTERVAL).await;
        for one in &mut moves {
            // The hub may be back at the next look.
            one.look(client, from).await.unwrap_or_else(|error| warn(&format!("{error:#}")));
        }
        moves.retain(|one| !one.row.moved && one.row.error.is_none());
    }
    for Move { row, eviction, waits_for } in moves {
        row.error = Some(format!("not finished after {timeout:?}; {waits_for}"));
        if let Some(key) = eviction {
            // KubeFleet would still act on it, whenever it comes back.
            withdraw(client, &key).await;
        }
    }
}

async fn evict(client: &Client, placement: &Key, from: &Name) -> Result<Key> {
    let eviction = json!({
        "apiVersion": EVICTION.api_version(),
        "kind": EVICTION.name,
        "metadata": {"generateName": "hubside-move-"},
        "spec": {"placementName": placement.name, "clusterName": from},
    });
    let created = client.create(EVICTION, "", &eviction).await.context("creating its eviction")?;
    Ok(created.parse::<Object<Eviction>>()?.key)
}

async fn withdraw(client: &Client, key: &Key) {
    let deleted = async {
        match client.get::<Eviction>(key).await? {
            Some(object) => client.delete(EVICTION, &object).await.map(drop),
            None => Ok(()),
        }
    };
    deleted
        .await
        .unwrap_or_else(|error| warn(&format!("cannot delete the {} {key}: {error}", EVICTION.name)));
}

impl Move<'_> {
    async fn look(&mut self, client: &Client, from: &Name) -> Result<()> {
        if let Some(key) = self.eviction.clone() {
            let answer = match client.get::<Eviction>(&key).await.context("reading an eviction")? {
                Some(object) => input::view(&object)?.answer.clone(),
                None => Some(Err("it was deleted".to_owned())),
            };
            let Some(answer) = answer else {
                self.report("the hub agent has not answered its eviction".to_owned());
                return Ok(());
            };
            self.eviction = None;
            withdraw(client, &key).await;
            if let Err(why) = answer {
                self.row.error = Some(format!("the eviction was not carried out: {why}"));
                return Ok(());
            }
        }

        let (object, related) = input::with_related(client, &self.row.placement).await?;
        let followed = related.follow(&object.key, input::view(&object)?);
        let (bound, steps, to) = (cycle::names(&followed.bound), followed.steps(), &self.row.forecast.to);
        let missing: Vec<_> = to.iter().filter(|name| !bound.contains(*name)).cloned().collect();
        let is_full = followed.placement.number_of_clusters.is_some_and(|wanted| bound.len() >= wanted);
        // Only an update run takes such a placement further.
        let awaits_run = |step| followed.placement.external && step == Step::RolloutStarted;
        let waiting = to
            .iter()
            .chain([from])
            .find_map(|name| steps.get_key_value(name).filter(|(_, one)| !awaits_run(one.step)));
        if bound.contains(from) {
            self.report(format!("it is still bound to {from}"));
        } else if !missing.is_empty() && is_full {
            let bound = Vec::from_iter(bound);
            self.row.error =
                Some(format!("the scheduler did not pick {}; it is on {}", list(&missing), list(&bound)));
        } else if !missing.is_empty() {
            self.report(format!("the scheduler has not picked {}", list(&missing)));
        } else if let Some((cluster, waiting)) = waiting {
            self.report(waiting.describe(cluster));
        } else {
            self.report(format!("moved to {}", list(to)));
            self.row.moved = true;
        }
        Ok(())
    }

    fn report(&mut self, text: String) {
        if text != self.waits_for {
            progress(&format!("{}: {text}", self.row.placement));
            self.waits_for = text;
        }
    }
}
