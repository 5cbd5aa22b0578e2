//! Service accounts, their permissions and their tokens.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Hub, command_with};
use crate::api::Api;
use crate::kind::Kind;
use crate::objects::With;
use crate::wait::eventually;

const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount");
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const REVIEW: Kind = Kind::new("authorization.k8s.io/v1", "SubjectAccessReview");

/// A service account in the namespace `default`.
#[derive(Debug)]
pub struct Account {
    /// `default/NAME`.
    pub key: String,
    /// A token for the API server.
    pub token: String,
    /// A kubeconfig with that token.
    pub kubeconfig: PathBuf,
}

impl Account {
    /// A command whose `KUBECONFIG` is this account's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        command_with(program, &self.kubeconfig)
    }
}

/// An RBAC rule for resources, such as `leases` or `managedclusters/status`.
pub fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({ "apiGroups": [group], "resources": resources, "verbs": verbs })
}

/// An RBAC rule for paths, such as `/v1/*`.
pub fn url_rule(paths: &[&str], verbs: &[&str]) -> Value {
    json!({ "nonResourceURLs": paths, "verbs": verbs })
}

impl Hub {
    /// Creates a service account that may do what `rules` say, in every namespace.
    pub fn account(&self, name: &str, rules: &[Value]) -> Result<Account> {
        let key = format!("default/{name}");
        self.apply(&SERVICE_ACCOUNT.named(&key))?;
        self.apply(&Kind::new(RBAC, "ClusterRoleBinding").named(&role_name(name)).with(json!({
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role_name(name) },
            "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": name }],
        })))?;
        self.set_rules(name, rules)?;
        let token = self.token(&key, &[])?;
        Ok(Account { kubeconfig: self.kubeconfig_for(&token)?, key, token })
    }

    /// Replaces the permissions of an [`Self::account`], and waits until the API server goes by them.
    pub fn set_rules(&self, name: &str, rules: &[Value]) -> Result<()> {
        // Only this version of the role allows the marker, so it shows when the authorizer has caught up.
        let marker = format!("/testhub/{:x}", fastrand::u64(..));
        let rules = [rules, &[url_rule(&[&marker], &["get"])]].concat();
        self.apply(&Kind::new(RBAC, "ClusterRole").named(&role_name(name)).with(json!({ "rules": rules })))?;
        let review = REVIEW.named("").with(json!({ "spec": {
            "user": format!("system:serviceaccount:default:{name}"),
            "nonResourceAttributes": { "path": marker, "verb": "get" },
        }}));
        eventually("the role is in force", || Ok(self.create(&review)?["status"]["allowed"] == true))
    }
}

impl Api {
    /// A token of the service account `namespace/name`, for `audiences` or else for the API server.
    pub fn token(&self, key: &str, audiences: &[&str]) -> Result<String> {
        let request = json!({ "spec": { "audiences": audiences, "expirationSeconds": 86_400 } });
        let reply = self.request("POST", &format!("{}/token", SERVICE_ACCOUNT.path(key)), &request)?;
        Ok(reply["status"]["token"].as_str().context("the reply has no token")?.to_owned())
    }
}

fn role_name(account: &str) -> String {
    format!("testhub:{account}")
}
