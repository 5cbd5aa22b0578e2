//! Add-ons: how a story installs them and changes their image, and what the hub says of them.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use hubside_e2e::chart::text;
use hubside_e2e::drill::wait;
use hubside_testhub::{Kind, With, ocm};
use serde_json::{Value, json};

use crate::agents::{OLD, image, is_true};
use crate::hub::Ocm;

const TEMPLATE: Kind = Kind::new(ocm::ADDON.api_version, "AddOnTemplate");

/// An add-on that follows the placement of its own name.
pub(crate) fn addon(name: &str) -> Value {
    ocm::addon(name, &[&format!("default/{name}")])
}

/// The patch that gives an add-on the template with this image, by a rollout strategy.
fn with_image(name: &str, image: &str, strategy: &Value) -> Value {
    let default = json!({ "name": format!("{name}-{image}") });
    let placement = json!({ "namespace": "default", "name": name, "rolloutStrategy": strategy });
    json!({ "spec": {
        "supportedConfigs": [{ "group": TEMPLATE.group(), "resource": TEMPLATE.plural(), "defaultConfig": default }],
        "installStrategy": { "type": "Placements", "placements": [placement] },
    }})
}

/// A template from which OCM renders one Deployment for each cluster.
fn template(name: &str, image: &str) -> Value {
    let labels = json!({ "app": name });
    let pod = json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "agent", "image": image }] } });
    let deployment = Kind::new("apps/v1", "Deployment")
        .named(&format!("open-cluster-management-agent-addon/{name}"))
        .with(json!({ "spec": { "replicas": 1, "selector": { "matchLabels": labels }, "template": pod } }));
    let spec = json!({ "addonName": name, "agentSpec": { "workload": { "manifests": [deployment] } } });
    TEMPLATE.named(&format!("{name}-{image}")).with(json!({ "spec": spec }))
}

impl Ocm {
    /// The add-on as its owner keeps it: on our side, with the annotation that hands it over.
    pub(crate) fn handed_over(&self, addon: Value) -> Value {
        if self.is_ours {
            addon.with_annotation("addon.open-cluster-management.io/lifecycle", "hubside")
        } else {
            addon
        }
    }

    /// Installs an add-on that has no config on these clusters, by a placement of its name.
    pub(crate) fn install_addon(&self, name: &str, clusters: &[String]) -> Result<()> {
        self.place(name, clusters)?;
        self.create(&self.handed_over(addon(name)))?;
        wait("the add-on is installed", || Ok(self.installed(name) == clusters.len()))
    }

    /// Installs a template add-on in the same way, and waits until [`OLD`] is healthy and known to be good.
    pub(crate) fn install_template_addon(&self, name: &str, clusters: &[String]) -> Result<()> {
        self.place(name, clusters)?;
        self.create(&template(name, OLD))?;
        self.create(&self.handed_over(addon(name).with(with_image(name, OLD, &json!({ "type": "All" })))))?;
        wait("the add-on is healthy", || Ok(self.healthy(name, OLD, clusters) == clusters.len()))?;
        wait("its config is known to be good", || Ok(self.is_known_good(name, OLD)))
    }

    /// Starts the rollout of an image, under a new template.
    pub(crate) fn roll_out(&self, name: &str, image: &str, strategy: &Value) -> Result<()> {
        self.apply(&template(name, image))?;
        self.patch(ocm::ADDON, name, &with_image(name, image, strategy)).map(drop)
    }

    /// How many installations an add-on has.
    pub(crate) fn installed(&self, name: &str) -> usize {
        self.installations.items().iter().filter(|found| found["metadata"]["name"] == name).count()
    }

    /// On how many clusters an add-on was uninstalled after `start`.
    pub(crate) fn removed_since(&self, start: Instant, name: &str) -> usize {
        let changes = self.installations.since(start);
        let removals =
            changes.iter().filter(|change| change.deleted && change.object["metadata"]["name"] == name);
        removals.map(|change| cluster_of(&change.object)).collect::<BTreeSet<_>>().len()
    }

    /// How many of these clusters have applied this image, with an installation that is Available.
    pub(crate) fn healthy(&self, name: &str, wanted: &str, clusters: &[String]) -> usize {
        let is_healthy = |cluster: &&String| {
            let work = self.works.get(&format!("{cluster}/addon-{name}-deploy-0"));
            let installation = self.installations.get(&format!("{cluster}/{name}"));
            work.is_some_and(|work| image(&work) == wanted && is_applied(&work))
                && installation.is_some_and(|installation| is_true(&installation, "Available"))
        };
        clusters.iter().filter(is_healthy).count()
    }

    /// The clusters that were ever sent this image.
    pub(crate) fn reached(&self, name: &str, wanted: &str) -> BTreeSet<String> {
        let changes = self.works.history();
        let works = changes
            .iter()
            .map(|change| &change.object)
            .filter(|work| is_of(work, name) && image(work) == wanted);
        works.map(|work| cluster_of(work).to_owned()).collect()
    }

    /// The most clusters that were applying this image at one time after `start`.
    pub(crate) fn most_at_once(&self, start: Instant, name: &str, wanted: &str) -> usize {
        let (mut applying, mut most) = (BTreeSet::new(), 0);
        for change in self.works.since(start).iter().filter(|change| is_of(&change.object, name)) {
            let cluster = cluster_of(&change.object).to_owned();
            if !change.deleted && image(&change.object) == wanted && !is_applied(&change.object) {
                applying.insert(cluster);
            } else {
                applying.remove(&cluster);
            }
            most = most.max(applying.len());
        }
        most
    }

    /// Whether the add-on's status gives this image's template as the last known good config.
    pub(crate) fn is_known_good(&self, name: &str, image: &str) -> bool {
        self.addons.get(name).is_some_and(|addon| {
            let config = &addon["status"]["installProgressions"][0]["configReferences"][0];
            config["lastKnownGoodConfig"]["name"] == format!("{name}-{image}")
        })
    }

    /// Whether the add-on shows a hold of removals.
    pub(crate) fn is_on_hold(&self, name: &str) -> bool {
        self.addons
            .get(name)
            .is_some_and(|addon| addon["metadata"]["annotations"]["hubside.io/hold"].is_string())
    }
}

fn cluster_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

fn is_of(work: &Value, addon: &str) -> bool {
    work["metadata"]["labels"]["open-cluster-management.io/addon-name"] == addon
}

fn is_applied(work: &Value) -> bool {
    work["status"]["conditions"][0]["observedGeneration"] == work["metadata"]["generation"]
}
