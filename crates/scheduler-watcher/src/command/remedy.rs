//! The shell command that frees a stuck placement.

use hubside_core::{client::KubeconfigArgs, object::Key};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::{api::Kinds, command::related::Related, follow::stuck::Remedy};

pub(super) struct Commands<'a> {
    /// A command must go to the hub that was asked.
    pub(super) hub: &'a KubeconfigArgs,
    pub(super) related: &'a Related,
    pub(super) now: Timestamp,
}

impl Commands<'_> {
    /// `None` if it takes a choice that only the user can make.
    pub(super) fn of(&self, placement: &Key, remedy: &Remedy) -> Option<String> {
        let (kinds, name) = (Kinds::of(placement), placement.to_string());
        let namespace = Some(&placement.namespace).filter(|namespace| !namespace.is_empty());
        let namespace = namespace.map(|namespace| format!("--namespace={namespace}"));
        let kubectl =
            |words: &[&str]| self.line(["kubectl"].iter().chain(words).copied().chain(namespace.as_deref()));
        let ours = |words: &[&str]| self.line(["scheduler-watcher"].iter().chain(words).copied());
        Some(match remedy {
            Remedy::Rerun => ours(&["rerun", &name]),
            Remedy::ForceRerun => ours(&["rerun", &name, "--force"]),
            Remedy::Move(clusters) => {
                clusters.iter().map(|one| ours(&["move", one])).collect::<Vec<_>>().join("; ")
            }
            Remedy::Approve(request) => {
                let approved = json!({
                    "type": "Approved", "status": "True", "reason": "Approved", "message": "",
                    "observedGeneration": 1, "lastTransitionTime": format!("{:.0}", self.now),
                });
                let patch = json!({"status": {"conditions": [approved]}}).to_string();
                kubectl(&[
                    "patch",
                    kinds.approvals,
                    request,
                    "--subresource=status",
                    "--type=merge",
                    "-p",
                    &patch,
                ])
            }
            Remedy::StartRun(run) => kubectl(&[
                "patch",
                kinds.run.plural,
                run,
                "--type=merge",
                "-p",
                r#"{"spec":{"state":"Run"}}"#,
            ]),
            Remedy::NewRun(last) => {
                let strategy = last.as_deref().or_else(|| self.related.only_strategy(placement))?;
                let run = json!({
                    "apiVersion": kinds.run.api_version(),
                    "kind": kinds.run.name,
                    "metadata": {"generateName": format!("{}-", placement.name)},
                    "spec": {"placementName": placement.name, "stagedRolloutStrategyName": strategy, "state": "Run"},
                });
                format!("printf %s {} | {}", quoted(&run.to_string()), kubectl(&["create", "-f", "-"]))
            }
            Remedy::DeleteBindings(bindings) => {
                let names = bindings.iter().map(|name| &**name);
                // OCM and Karmada have bindings too.
                let kind = kinds.binding.to_string();
                kubectl(&["delete", &kind].into_iter().chain(names).collect::<Vec<_>>())
            }
            Remedy::DropFinalizers(cluster) => {
                let patch = r#"{"metadata":{"finalizers":null}}"#;
                self.line(
                    ["kubectl", "patch", "memberclusters", cluster, "--type=merge", "-p", patch].into_iter(),
                )
            }
        })
    }

    fn line<'w>(&self, words: impl Iterator<Item = &'w str>) -> String {
        let flags = self.hub.flags().into_iter().map(|flag| quoted(&flag));
        words.map(quoted).chain(flags).collect::<Vec<_>>().join(" ")
    }
}

/// A name from a file can hold anything.
fn quoted(word: &str) -> String {
    if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:@".contains(&byte))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
