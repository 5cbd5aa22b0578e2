//! The answers that are better than Karmada's, each under a name that `--fixes` takes.

use std::str::FromStr;

use super::operation::Operation::{
    self, AggregateStatus, InterpretDependency, InterpretHealth, InterpretReplica, InterpretStatus, Retain,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fix {
    PodRetain,
    ClaimRetain,
    ServiceRetain,
    JobRetain,
    RetainReplicas,
    JobHealth,
    JobStatus,
    DeploymentConditions,
    PodRequirements,
    JobFailure,
    StatefulSetGeneration,
    IngressTls,
}

/// An API version and a kind.
type Kind = (&'static str, &'static str);

const CLAIM: Kind = ("v1", "PersistentVolumeClaim");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const INGRESS: Kind = ("networking.k8s.io/v1", "Ingress");
const JOB: Kind = ("batch/v1", "Job");
const POD: Kind = ("v1", "Pod");
const REPLICA_SET: Kind = ("apps/v1", "ReplicaSet");
const SERVICE: Kind = ("v1", "Service");
const STATEFUL_SET: Kind = ("apps/v1", "StatefulSet");

/// One row of `interpreter-service fixes`. The fix changes each of its operations for each of its kinds.
pub(crate) struct Description {
    pub(crate) fix: Fix,
    pub(crate) name: &'static str,
    pub(crate) kinds: &'static [Kind],
    pub(crate) operations: &'static [Operation],
    /// What a user of Karmada sees without the fix.
    pub(crate) symptom: &'static str,
}

#[rustfmt::skip]
pub(crate) const FIXES: [Description; 12] = [
    Description { fix: Fix::PodRetain, name: "pod-retain", kinds: &[POD], operations: &[Retain],
        symptom: "A Pod that a member's admission changed cannot be updated, and stays Pending" },
    Description { fix: Fix::ClaimRetain, name: "claim-retain", kinds: &[CLAIM], operations: &[Retain],
        symptom: "A claim that took a member's default StorageClass cannot be updated" },
    Description { fix: Fix::ServiceRetain, name: "service-retain", kinds: &[SERVICE], operations: &[Retain],
        symptom: "A Service that got a second IP family or a loadBalancerClass cannot be updated" },
    Description { fix: Fix::JobRetain, name: "job-retain", kinds: &[JOB], operations: &[Retain],
        symptom: "A Job that a member's admission changed cannot be updated" },
    Description { fix: Fix::RetainReplicas, name: "retain-replicas", kinds: &[REPLICA_SET, STATEFUL_SET, JOB],
        operations: &[Retain],
        symptom: "The retain-replicas label works only on a Deployment" },
    Description { fix: Fix::JobHealth, name: "job-health", kinds: &[JOB], operations: &[InterpretHealth],
        symptom: "A Job that has failed is Healthy, so it never fails over" },
    Description { fix: Fix::JobStatus, name: "job-status", kinds: &[JOB], operations: &[AggregateStatus],
        symptom: "A Job never finishes when a member runs an older Kubernetes, or its clock differs" },
    Description { fix: Fix::DeploymentConditions, name: "deployment-conditions", kinds: &[DEPLOYMENT],
        operations: &[InterpretStatus, AggregateStatus],
        symptom: "kubectl wait times out, and kubectl rollout status misses a failed rollout" },
    Description { fix: Fix::PodRequirements, name: "pod-requirements",
        kinds: &[DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB, POD], operations: &[InterpretReplica],
        symptom: "Sidecars and pod-level resources are left out of what a replica needs" },
    Description { fix: Fix::JobFailure, name: "job-failure", kinds: &[JOB], operations: &[AggregateStatus],
        symptom: "A Job never finishes after it failed in a member, or a member left" },
    Description { fix: Fix::StatefulSetGeneration, name: "statefulset-generation", kinds: &[STATEFUL_SET],
        operations: &[InterpretStatus, AggregateStatus],
        symptom: "kubectl rollout status never ends" },
    Description { fix: Fix::IngressTls, name: "ingress-tls", kinds: &[INGRESS], operations: &[InterpretDependency],
        symptom: "One tls entry without a secretName keeps all Secrets from being propagated" },
];

impl Fix {
    /// Whether the fix is part of every answer, whatever `--fixes` says.
    pub(crate) fn is_always_on(self) -> bool {
        matches!(self, Self::JobFailure | Self::StatefulSetGeneration | Self::IngressTls)
    }
}

impl Description {
    pub(crate) fn covers(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.kinds.contains(&(api_version, kind)) && self.operations.contains(&operation)
    }
}

/// The fixes that were asked for, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fixes(u16);

impl Fixes {
    pub(crate) const ALL: Self = Self((1 << FIXES.len()) - 1);

    pub(crate) fn has(self, fix: Fix) -> bool {
        self.0 & 1 << fix as u16 != 0 || fix.is_always_on()
    }

    pub(crate) fn without(self, fix: Fix) -> Self {
        Self(self.0 & !(1 << fix as u16))
    }

    pub(crate) fn union(sets: &[Self]) -> Self {
        Self(sets.iter().fold(0, |all, set| all | set.0))
    }

    /// The fixes that are in force, those that are always on included.
    pub(crate) fn iter(self) -> impl Iterator<Item = &'static Description> {
        FIXES.iter().filter(move |description| self.has(description.fix))
    }
}

/// Reads one name, `all` or `none`. Empty text, as of an unset variable, is `none`.
impl FromStr for Fixes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "all" => Ok(Self::ALL),
            "" | "none" => Ok(Self::default()),
            name => {
                let names = || FIXES.each_ref().map(|description| description.name).join(", ");
                let found = FIXES.iter().find(|description| description.name == name);
                let found = found
                    .ok_or_else(|| format!("there is no such fix. Give all, none, or any of: {}", names()))?;
                Ok(Self(1 << found.fix as u16))
            }
        }
    }
}
