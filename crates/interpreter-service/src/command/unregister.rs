//! The `unregister` command: hands every kind, or some, back to Karmada, and leaves nothing behind that goes stale.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use hubside_core::{
    cli::{self, print, warn},
    client::{Client, Patch},
};
use serde_json::json;

use crate::{
    api::{bundled, fix::Fixes, operation::Operation, pair::Pair},
    cli::{PROGRAM, UnregisterArgs},
    native::registry,
    registration::{
        leftovers::{self, Propagated},
        manifest,
        plan::Plan,
        registered::{CONFIGURATION, CUSTOMIZATION, Registered},
        replicas, unless_gone,
    },
};

/// The time for Karmada to stop asking, and for a replica to end a write that it had begun.
const SETTLE: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;

pub(crate) fn run(args: &UnregisterArgs) -> Result<()> {
    cli::block_on(async {
        let client = args.karmada.kubeconfig.connect(PROGRAM).await?;
        let registered = Registered::read(&client, &args.karmada.name).await.context(
            "Karmada's API server must answer. To uninstall without it, pass --no-hooks to Helm, and unregister later",
        )?;
        let (taken, scripted): (BTreeSet<_>, _) =
            (registered.taken().map(|(pair, _)| pair).collect(), registered.scripted());
        let mut withdrawn = registered.claims();
        if let Some(kind) = args.kind.iter().find(|kind| !scripted.iter().any(|pair| pair.is_named(kind))) {
            bail!(
                "no script's claim is registered for the kind {kind:?}. For a fix use --fixes, and for a CRD its label"
            );
        }
        if !args.kind.is_empty() {
            withdrawn = scripted
                .iter()
                .filter(|pair| args.kind.iter().any(|kind| pair.is_named(kind)))
                .cloned()
                .collect();
        }
        // Where Karmada has a script of its own, nothing changes.
        let lost = &withdrawn - &taken;
        let mut objects = leftovers::propagated(&client, &lost).await?;
        check_dependents(&lost, &scripted, &objects, args.force)?;

        let mut left = leftovers::leaving_some(&lost);
        if registered.configuration.is_none() && args.kind.is_empty() {
            // An earlier run may have ended before it had cleaned up.
            let defaults = Plan::built_in(Fixes::ALL).claims;
            left = leftovers::leaving_some(&(&defaults - &taken));
            objects = leftovers::propagated(&client, &left).await?;
        }
        objects.retain(|kind, _| left.iter().any(|pair| pair.kind() == *kind));
        let count: usize = objects.values().map(BTreeMap::len).sum();
        if args.dry_run {
            return print(&format!(
                "would withdraw {} claims, and remove our conditions from {count} objects\n",
                withdrawn.len()
            ));
        }
        if args.kind.is_empty() {
            withdraw_all(&client, args).await?;
        } else {
            withdraw(&client, args, &withdrawn).await?;
        }
        cli::note(&format!("removing our conditions from {count} objects"));
        leftovers::remove(&client, &objects, |error| warn(&error)).await?;
        print(&format!(
            "withdrew {} claims, and removed our conditions from {count} objects\n",
            withdrawn.len()
        ))
    })
}

fn check_dependents(
    lost: &BTreeSet<Pair>,
    scripted: &BTreeSet<Pair>,
    objects: &Propagated,
    is_forced: bool,
) -> Result<()> {
    let mut relying = Vec::new();
    for (kind @ (api_version, name), objects) in objects {
        let mut own = lost.iter().filter(|pair| pair.kind() == *kind);
        let example = objects.keys().next().map(ToString::to_string).unwrap_or_default();
        let described = format!("{} of {api_version} {name}, such as {example}", objects.len());
        let is_native =
            registry::listed(api_version, name, Operation::ReviseReplica, Fixes::default()).is_some();
        if own.clone().any(|pair| scripted.contains(pair)) && !bundled::has(api_version, name) {
            relying.push(described);
        } else if own.any(|pair| pair.operation == Operation::ReviseReplica)
            && !is_native
            && !bundled::has(api_version, name)
        {
            warn(&format!(
                "Karmada cannot divide these, so at their next change each member may get all replicas: {described}"
            ));
        }
    }
    ensure!(
        relying.is_empty() || is_forced,
        "objects rely on scripts that Karmada does not have: {}. Store the scripts in Karmada first, or give --force",
        relying.join("; ")
    );
    Ok(())
}

async fn withdraw_all(client: &Client, args: &UnregisterArgs) -> Result<()> {
    for attempt in 0..ATTEMPTS {
        for lease in replicas::list(client, &args.karmada.lease_namespace, &args.karmada.name).await? {
            replicas::stop(client, &lease)
                .await
                .with_context(|| format!("stopping the replica {}", lease.key))?;
        }
        let registered = Registered::read(client, &args.karmada.name).await?;
        if attempt > 0 && registered.configuration.is_none() && registered.ours().next().is_none() {
            return Ok(());
        }
        if let Some(configuration) = &registered.configuration {
            unless_gone(client.delete(CONFIGURATION, configuration).await)
                .context("deleting the configuration")?;
        }
        for stored in registered.ours() {
            unless_gone(client.delete(CUSTOMIZATION, stored).await)
                .with_context(|| format!("deleting {}", stored.key))?;
        }
        tokio::time::sleep(SETTLE).await;
    }
    bail!(
        "something keeps registering {} again. Are the replicas' Leases in another --lease-namespace?",
        args.karmada.name
    )
}

async fn withdraw(client: &Client, args: &UnregisterArgs, withdrawn: &BTreeSet<Pair>) -> Result<()> {
    let leases = replicas::list(client, &args.karmada.lease_namespace, &args.karmada.name).await?;
    let offers: Vec<_> = leases.iter().map(replicas::offer_of).collect::<Result<_>>()?;
    let is_offered =
        |pair: &&Pair| !offers.is_empty() && offers.iter().all(|offer| offer.scripted.contains(pair));
    if let Some(pair) = withdrawn.iter().find(is_offered) {
        bail!(
            "every replica still has the script for {pair}, and would claim it again. Take the script away first"
        );
    }
    for _ in 0..ATTEMPTS {
        let registered = Registered::read(client, &args.karmada.name).await?;
        let configuration = registered.configuration.as_ref().context("the configuration is gone")?;
        let mut webhooks = configuration.view.as_ref().map(|view| view.webhooks.clone()).unwrap_or_default();
        let first = webhooks
            .get_mut(0)
            .and_then(|webhook| webhook.as_object_mut())
            .context("the configuration has no webhook")?;
        first.insert("rules".into(), manifest::rules(&(&registered.claims() - withdrawn)));
        let annotations = manifest::annotations(&(&registered.scripted() - withdrawn));
        let patch = Patch::merge(
            configuration,
            json!({"metadata": {"annotations": annotations}, "webhooks": webhooks}),
        );
        match client.patch(CONFIGURATION, &patch).await {
            Err(error) if error.is_conflict() => {}
            written => {
                written.context("writing the configuration")?;
                tokio::time::sleep(SETTLE).await;
                return Ok(());
            }
        }
    }
    bail!("the configuration keeps changing: try again")
}
