//! What an add-on's own manager and its agents do in a rollout.

use anyhow::Result;
use serde_json::{Value, json};

use super::Hub;
use crate::api::ApiError;
use crate::kind::Kind;
use crate::objects::ocm::{ADDON, INSTALLATION, WORK, work, work_status};
use crate::objects::{condition, key, seconds_ago};
use crate::wait::eventually;

impl Hub {
    /// Changes an object's status, and starts over if another writer comes first.
    pub fn edit_status(&self, kind: Kind, key: &str, mut change: impl FnMut(&mut Value)) -> Result<()> {
        loop {
            let mut object = self.object(kind, key)?;
            change(&mut object["status"]);
            match self.request("PUT", &format!("{}/status", kind.path(key)), &object) {
                Err(error) if ApiError::status_of(&error) == Some(409) => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    /// Gives the config of a [`rollout`](crate::ocm::rollout) this hash, once the add-on's status lists it.
    pub fn publish_hash(&self, addon: &str, hash: &str) -> Result<()> {
        const ENTRIES: [&str; 2] =
            ["/defaultconfigReferences/0", "/installProgressions/0/configReferences/0"];
        eventually("the add-on's status lists its config", || {
            let object = self.object(ADDON, addon)?;
            let listed = &object["status"]["installProgressions"][0]["configReferences"][0]["desiredConfig"];
            Ok(listed["name"] == object["spec"]["supportedConfigs"][0]["defaultConfig"]["name"])
        })?;
        self.edit_status(ADDON, addon, |status| {
            for entry in ENTRIES {
                if let Some(entry) = status.pointer_mut(entry) {
                    entry["desiredConfig"]["specHash"] = json!(hash);
                }
            }
        })
    }

    /// Renders an installation's work, and reports whether it is ready.
    pub fn deploy(&self, installation: &Value, is_ready: bool) -> Result<()> {
        let work = self.apply(&work(installation))?;
        self.patch_status(WORK, &key(&work), &work_status(&work, is_ready))?;
        self.edit_status(INSTALLATION, &key(installation), |status| {
            let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
            if conditions.iter().all(|condition| condition["type"] != "ManifestApplied") {
                conditions.push(condition("ManifestApplied", "True"));
            }
            status["conditions"] = conditions.into();
        })
    }

    /// Sets an installation's `Available`, as its agent would.
    pub fn report_health(&self, installation: &str, available: &str) -> Result<()> {
        self.edit_status(INSTALLATION, installation, |status| {
            let mut conditions = status["conditions"].as_array().cloned().unwrap_or_default();
            conditions.retain(|condition| condition["type"] != "Available");
            conditions.push(condition("Available", available));
            status["conditions"] = conditions.into();
        })
    }

    /// Moves an installation's clock a day back, so that its deadline or soak time is over.
    pub fn backdate(&self, installation: &str) -> Result<()> {
        self.edit_status(INSTALLATION, installation, |status| {
            let conditions = status["conditions"].as_array_mut().into_iter().flatten();
            for condition in conditions.filter(|condition| condition["type"] == "Progressing") {
                condition["lastTransitionTime"] = json!(seconds_ago(24 * 3600));
            }
        })
    }
}
