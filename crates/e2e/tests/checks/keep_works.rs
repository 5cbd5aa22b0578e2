//! scheduler-watcher's admission policy keeps a leaving cluster's Works, and no others.

use anyhow::{Result, ensure};
use hubside_e2e::chart::{WATCHER, objects, only};
use hubside_e2e::program::output;
use hubside_testhub::kubefleet::{CLUSTER_PLACEMENT, MEMBER_CLUSTER, member_cluster};
use hubside_testhub::{Crds, Hub, Kind, With, eventually};
use serde_json::{Value, json};

const WORK: Kind = Kind::new(CLUSTER_PLACEMENT.api_version, "Work");
const INTERNAL: Kind = Kind::new(MEMBER_CLUSTER.api_version, "InternalMemberCluster");

#[test]
fn a_leaving_cluster_keeps_its_works_until_its_namespace_goes() -> Result<()> {
    let hub = Hub::with_crds(&[Crds::KubeFleet])?;
    hub.install_crds(&[WORK, INTERNAL].map(|kind| Crds::definition(kind, "Namespaced", &["v1beta1"])))?;
    let is_kept = |cluster: &str| {
        let path = format!("{}?dryRun=All", WORK.path(&format!("fleet-member-{cluster}/web-work")));
        match hub.request("DELETE", &path, &Value::Null) {
            Err(error) if format!("{error:#}").contains("keeps its workloads") => Ok(true),
            deleted => deleted.map(|_| false),
        }
    };
    for (reads, leaver) in [("auto", "east"), ("InternalMemberCluster", "west")] {
        let stayer = format!("{leaver}-2");
        for cluster in [leaver, &stayer] {
            let finalizer = json!({ "metadata": { "finalizers": ["example.com/hold"] } });
            hub.create(&member_cluster(cluster).with(finalizer))?;
            hub.create(&WORK.named(&format!("fleet-member-{cluster}/web-work")))?;
            let state = if reads != "auto" && cluster == leaver { "Leave" } else { "Join" };
            let internal = INTERNAL.named(&format!("fleet-member-{cluster}/{cluster}"));
            hub.create(&internal.with(json!({ "spec": { "state": state } })))?;
        }
        let only_policy =
            ["--show-only=templates/keep-works.yaml", &format!("--set=keepWorks.reads={reads}")];
        let rendered = objects(&output(WATCHER.template()?.args(only_policy))?)?;
        for kind in ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"] {
            hub.apply(only(&rendered, kind)?)?;
        }
        hub.delete(MEMBER_CLUSTER, leaver)?;
        eventually("the Work is kept", || is_kept(leaver))?;
        ensure!(!is_kept(&stayer)?, "{reads}: a cluster that stays keeps its Work");
        hub.request("DELETE", &format!("/api/v1/namespaces/fleet-member-{leaver}"), &Value::Null)?;
        eventually("the namespace can be emptied", || Ok(!is_kept(leaver)?))?;
    }
    for (more, kind) in [(0..0, "MemberCluster"), (0..500, "InternalMemberCluster")] {
        hub.create_many(more.map(|number| MEMBER_CLUSTER.named(&format!("m{number}"))))?;
        let rendered = output(
            WATCHER
                .template()?
                .env("KUBECONFIG", hub.kubeconfig())
                .args(["--dry-run=server", "--set=fullnameOverride=other"]),
        )?;
        let chosen =
            only(&objects(&rendered)?, "ValidatingAdmissionPolicy")?["spec"]["paramKind"]["kind"].clone();
        ensure!(chosen == kind, "`auto` chooses {chosen}, and not {kind}");
    }
    for without in
        ["--kube-version=1.29.0", "--set=kubeconfig.secretName=hub", "--set=keepWorks.enabled=false"]
    {
        let rendered = output(WATCHER.template()?.arg(without))?;
        ensure!(!rendered.contains("ValidatingAdmissionPolicy"), "{without} leaves the policy in");
    }
    Ok(())
}
