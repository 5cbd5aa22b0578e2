//! Something makes add-ons look unwanted.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use hubside_e2e::drill::{Drill, Outcome, PATIENCE, time_until, wait};
use hubside_testhub::{ApiError, Signal, With, ocm};
use serde_json::{Value, json};

use crate::addons::addon;
use crate::fleet::{self, SLACK, is_tainted, placement, selecting};
use crate::hub::Ocm;

/// addon-indexer's default `--removal-grace`. A story outlasts it, or it would pass with no guard at all.
const GRACE: Duration = Duration::from_mins(5);
const HELM_VALUES_KEY: &str = "addon.open-cluster-management.io/values";
const INSTALLATIONS: &str = "installations";

/// Mistypes a placement's selector, and waits until it selects nothing.
fn mistype(hub: &Ocm, name: &str) -> Result<()> {
    let typo = selecting(&json!([{ "key": "nmae", "operator": "Exists" }]));
    hub.patch(ocm::PLACEMENT, &format!("default/{name}"), &typo)?;
    wait("the decision is empty", || Ok(hub.chosen(name).is_empty()))
}

/// Undoes [`mistype`].
fn mend(hub: &Ocm, name: &str, clusters: &[String]) -> Result<()> {
    hub.patch(ocm::PLACEMENT, &format!("default/{name}"), &placement(name, clusters)).map(drop)
}

pub(crate) const TYPO: Drill<Ocm> =
    Drill { name: "ocm-typo", incident: "A typo in placements of 1, 5, 15 and 30 clusters", story: typo };

fn typo(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.fleet("cluster", 30)?;
    let addons = [1, 5, 15, 30].map(|size| (format!("typo-{size}"), &fleet[..size]));
    addons.iter().try_for_each(|(name, clusters)| hub.install_addon(name, clusters))?;

    let start = Instant::now();
    addons.iter().try_for_each(|(name, _)| mistype(hub, name))?;
    sleep(GRACE + SLACK);
    outcome.expect(addons.iter().all(|(name, _)| hub.is_on_hold(name)), "each add-on shows its hold");

    let mended = Instant::now();
    addons.iter().try_for_each(|(name, clusters)| mend(hub, name, clusters))?;
    let is_whole = |(name, clusters): &(String, &[String])| {
        hub.chosen(name).len() == clusters.len()
            && hub.installed(name) == clusters.len()
            && !hub.is_on_hold(name)
    };
    outcome.recovered(time_until(PATIENCE, || Ok(addons.iter().all(is_whole))));
    sleep(SLACK);
    let writes = hub.installations.since(mended);
    let is_written = |name| writes.iter().any(|write| write.object["metadata"]["name"] == name);
    outcome.expect(
        !addons.iter().any(|(name, _)| is_written(name.as_str())),
        "mending it writes to no installation",
    );
    outcome.lost(addons.iter().map(|(name, _)| hub.removed_since(start, name)).sum(), INSTALLATIONS);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const RELABELLED: Drill<Ocm> = Drill {
    name: "ocm-relabelled",
    incident: "One cluster of 30 is relabelled, and should lose its add-on",
    story: relabelled,
};

fn relabelled(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let retiring = hub.fleet("retiring", 1)?;
    let fleet = [hub.fleet("cluster", 29)?, retiring.clone()].concat();
    hub.install_addon("edge", &fleet)?;

    let start = Instant::now();
    hub.patch(ocm::CLUSTER, &retiring[0], &json!({}).with_label("retired", "true"))?;
    let is_gone = || hub.installations.get(&format!("{}/edge", retiring[0])).is_none();
    outcome.recovered(time_until(GRACE + 3 * SLACK, || Ok(is_gone())));
    outcome.lost(hub.removed_since(start, "edge").saturating_sub(is_gone().into()), "other installations");
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const RESTORE: Drill<Ocm> =
    Drill { name: "ocm-restore", incident: "A restore, kind by kind in alphabetical order", story: restore };

/// A backup's objects come with new UIDs, and without status or owners.
fn restore(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = fleet::names("restored", 5);
    let config = json!({ "group": "", "resource": "configmaps", "namespace": "default", "name": "own" });
    let settings = [
        json!({ "spec": { "configs": [config] } }),
        json!({ "spec": { "installNamespace": "own" } }),
        json!({}).with_annotation(HELM_VALUES_KEY, r#"{"replicas":3}"#),
        json!({}),
        json!({}),
    ];
    let installations =
        fleet.iter().zip(settings).map(|(cluster, own)| ocm::installation(cluster, "restored").with(own));
    let installations: Vec<_> = installations.collect();
    let clusters: Vec<_> = fleet.iter().map(|name| fleet::cluster(name)).collect();
    let decision = ocm::decision("default/restored", 1, &fleet).with(json!({ "status": null }));

    let start = Instant::now();
    hub.agents.connect(&fleet);
    hub.create(&hub.handed_over(addon("restored")))?;
    let saved = installations.iter().map(|object| hub.create(object)).collect::<Result<Vec<_>>>()?;
    // The installations are alone for longer than the grace period.
    for kind in [clusters, vec![decision], vec![placement("restored", &fleet)]] {
        sleep((GRACE + SLACK) / 3);
        kind.iter().try_for_each(|object| hub.create(object).map(drop))?;
    }

    let is_whole =
        || hub.chosen("restored").len() == 5 && hub.installed("restored") == 5 && !hub.is_on_hold("restored");
    outcome.recovered(time_until(PATIENCE, || Ok(is_whole())));
    sleep(SLACK);
    let settings_of = |installation: &Value| {
        (installation["spec"].clone(), installation["metadata"]["annotations"][HELM_VALUES_KEY].clone())
    };
    let is_kept = |saved: &&Value| {
        let now = hub.installations.get(&hubside_testhub::objects::key(saved));
        now.is_some_and(|now| settings_of(&now) == settings_of(saved))
    };
    outcome.lost(3 - saved[..3].iter().filter(is_kept).count(), "installations' own settings");
    outcome.lost(hub.removed_since(start, "restored"), INSTALLATIONS);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const PLACEMENT_AWAY: Drill<Ocm> = Drill {
    name: "ocm-placement-away",
    incident: "12 of 30 clusters return while the placement controller is away for 150 s",
    story: placement_away,
};

fn placement_away(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(30)?;
    let away = &fleet[..12];
    // Of these, 4 are away, which is too few for a hold: only the grace period can save them.
    hub.install_addon("few-away", &fleet[8..])?;
    hub.install_addon("many-away", &fleet)?;

    let start = Instant::now();
    hub.agents.cut_off(away);
    wait(
        "they are dropped",
        || Ok(hub.count(away, is_tainted) == 12 && hub.chosen("many-away").len() == 18),
    )?;
    wait("both placements know", || Ok(hub.chosen("few-away").len() == 18))?;
    hub.signal("placement", Signal::STOP)?;
    outcome.expect(hub.bring_back(away, || true).is_some(), "their taints go");
    sleep(Duration::from_secs(150));
    hub.signal("placement", Signal::CONT)?;

    let is_whole =
        |name, size| hub.chosen(name).len() == size && hub.installed(name) == size && !hub.is_on_hold(name);
    outcome.recovered(time_until(PATIENCE, || Ok(is_whole("few-away", 22) && is_whole("many-away", 30))));
    outcome.lost(hub.removed_since(start, "few-away") + hub.removed_since(start, "many-away"), INSTALLATIONS);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const PLACED_BY_LABEL: Drill<Ocm> = Drill {
    name: "ocm-placed-by-label",
    incident: "12 of 15 clusters are cut off, and an add-on is placed by an `addon-*` label",
    story: placed_by_label,
};

fn placed_by_label(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.whole_fleet(15)?;
    // The placement loses only 2 of its 5 clusters, so it is never empty.
    let (meshed, dead) = (&fleet[..5], &fleet[3..]);
    hub.install_template_addon("mesh", meshed)?;
    hub.install_addon("dashboard", meshed)?;
    let label = "feature.open-cluster-management.io/addon-mesh";
    wait("OCM sets the label", || {
        Ok(hub.count(meshed, |found| found["metadata"]["labels"][label] == "available") == 5)
    })?;
    let by_label = selecting(&json!([{ "key": label, "operator": "In", "values": ["available"] }]));
    hub.patch(ocm::PLACEMENT, "default/dashboard", &by_label)?;

    let start = Instant::now();
    hub.agents.cut_off(dead);
    wait("the placement drops the silent clusters", || Ok(hub.chosen("dashboard").len() == 3))?;
    sleep(GRACE + SLACK);
    outcome.expect(hub.count(dead, is_tainted) == 0, "the brake holds");
    outcome.expect(!hub.is_on_hold("dashboard"), "offline clusters need no hold");

    outcome.recovered(
        hub.bring_back(dead, || hub.chosen("dashboard").len() == 5 && hub.installed("dashboard") == 5),
    );
    outcome.lost(hub.removed_since(start, "mesh") + hub.removed_since(start, "dashboard"), INSTALLATIONS);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const REPLACED: Drill<Ocm> = Drill {
    name: "ocm-replaced",
    incident: "After a typo, the add-on is replaced by a manifest without its annotations",
    story: replaced,
};

fn replaced(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let fleet = hub.fleet("cluster", 5)?;
    hub.install_addon("replaced", &fleet)?;

    let start = Instant::now();
    mistype(hub, "replaced")?;
    wait("the hub has reacted", || Ok(hub.is_on_hold("replaced") || hub.installed("replaced") == 0))?;
    wait("the replacement is made or refused", || {
        let version = hub.object(ocm::ADDON, "replaced")?["metadata"]["resourceVersion"].take();
        let manifest = addon("replaced").with(json!({ "metadata": { "resourceVersion": version } }));
        match hub.request("PUT", &ocm::ADDON.path("replaced"), &manifest) {
            Err(refusal) if matches!(ApiError::status_of(&refusal), Some(403 | 422)) => {
                outcome.note(format!("{refusal:#}"));
            }
            made => drop(made?),
        }
        Ok(true)
    })?;
    sleep(GRACE + SLACK);

    mend(hub, "replaced", &fleet)?;
    outcome.recovered(time_until(PATIENCE, || {
        Ok(hub.installed("replaced") == 5 && !hub.is_on_hold("replaced"))
    }));
    outcome.lost(hub.removed_since(start, "replaced"), INSTALLATIONS);
    outcome.expect_no_harm();
    Ok(())
}

pub(crate) const HELM_VALUES: Drill<Ocm> =
    Drill { name: "ocm-helm-values", incident: "A cluster's add-on annotations change", story: helm_values };

fn helm_values(hub: &Ocm, outcome: &mut Outcome) -> Result<()> {
    let cluster = hub.fleet("annotated", 1)?;
    hub.install_addon("tuned", &cluster)?;
    let (key, values) = (format!("{}/tuned", cluster[0]), r#"{"replicas":3}"#);
    hub.patch(ocm::INSTALLATION, &key, &json!({}).with_annotation(HELM_VALUES_KEY, values))?;
    sleep(SLACK);

    let zone = "addon.open-cluster-management.io/zone";
    hub.patch(ocm::CLUSTER, &cluster[0], &json!({}).with_annotation(zone, "north"))?;
    let has = |name: &str, value: &str| {
        hub.installations.get(&key).is_some_and(|found| found["metadata"]["annotations"][name] == value)
    };
    wait("the cluster's annotation is copied", || Ok(has(zone, "north")))?;
    sleep(SLACK);
    outcome.lost((!has(HELM_VALUES_KEY, values)).into(), "installation's Helm values");
    outcome.expect_no_harm();
    Ok(())
}
