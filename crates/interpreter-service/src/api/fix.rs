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
    CaRetain,
    RoleRetain,
    RetainReplicas,
    WorkloadCounts,
    StatefulSetGeneration,
    DeploymentConditions,
    PodStatus,
    ClaimStatus,
    AutoscalerConditions,
    BudgetConditions,
    JobStatus,
    JobFailure,
    JobHealth,
    PodRequirements,
    IngressTls,
}

/// An API version and a kind.
type Kind = (&'static str, &'static str);

const API_SERVICE: Kind = ("apiregistration.k8s.io/v1", "APIService");
const AUTOSCALER: Kind = ("autoscaling/v2", "HorizontalPodAutoscaler");
const BUDGET: Kind = ("policy/v1", "PodDisruptionBudget");
const CLAIM: Kind = ("v1", "PersistentVolumeClaim");
const CLUSTER_ROLE: Kind = ("rbac.authorization.k8s.io/v1", "ClusterRole");
const CRD: Kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const DAEMON_SET: Kind = ("apps/v1", "DaemonSet");
const DEPLOYMENT: Kind = ("apps/v1", "Deployment");
const INGRESS: Kind = ("networking.k8s.io/v1", "Ingress");
const JOB: Kind = ("batch/v1", "Job");
const MUTATING: Kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
const POD: Kind = ("v1", "Pod");
const REPLICA_SET: Kind = ("apps/v1", "ReplicaSet");
const SERVICE: Kind = ("v1", "Service");
const STATEFUL_SET: Kind = ("apps/v1", "StatefulSet");
const VALIDATING: Kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

/// One row of `interpreter-service fixes`. The fix changes its operations for its kinds, and nothing else.
pub(crate) struct Description {
    pub(crate) fix: Fix,
    pub(crate) name: &'static str,
    pub(crate) kinds: &'static [Kind],
    pub(crate) operations: &'static [Operation],
    /// What a user of Karmada sees without the fix.
    pub(crate) symptom: &'static str,
}

const STATUS: &[Operation] = &[InterpretStatus, AggregateStatus];

#[rustfmt::skip]
pub(crate) const FIXES: [Description; 19] = [
    Description { fix: Fix::PodRetain, name: "pod-retain", kinds: &[POD], operations: &[Retain],
        symptom: "A Pod that a member's admission added to cannot be updated, and stays Pending" },
    Description { fix: Fix::ClaimRetain, name: "claim-retain", kinds: &[CLAIM], operations: &[Retain],
        symptom: "A claim that took a member's default StorageClass cannot be updated" },
    Description { fix: Fix::ServiceRetain, name: "service-retain", kinds: &[SERVICE], operations: &[Retain],
        symptom: "A Service that got a second IP family or a loadBalancerClass cannot be updated" },
    Description { fix: Fix::JobRetain, name: "job-retain", kinds: &[JOB], operations: &[Retain],
        symptom: "A Job that a member's admission or queue added to cannot be updated" },
    Description { fix: Fix::CaRetain, name: "ca-retain", kinds: &[MUTATING, VALIDATING, CRD, API_SERVICE],
        operations: &[Retain],
        symptom: "A caBundle that a member injected is erased" },
    Description { fix: Fix::RoleRetain, name: "role-retain", kinds: &[CLUSTER_ROLE], operations: &[Retain],
        symptom: "The rules of an aggregated ClusterRole are erased" },
    Description { fix: Fix::RetainReplicas, name: "retain-replicas", kinds: &[REPLICA_SET, STATEFUL_SET, JOB],
        operations: &[Retain],
        symptom: "The retain-replicas label works only on a Deployment" },
    Description { fix: Fix::WorkloadCounts, name: "workload-counts", kinds: &[DEPLOYMENT, REPLICA_SET, DAEMON_SET],
        operations: STATUS,
        symptom: "kubectl rollout status passes while one member is down, and helm --wait times out" },
    Description { fix: Fix::StatefulSetGeneration, name: "statefulset-generation", kinds: &[STATEFUL_SET],
        operations: STATUS,
        symptom: "kubectl rollout status and helm --wait never end" },
    Description { fix: Fix::DeploymentConditions, name: "deployment-conditions", kinds: &[DEPLOYMENT],
        operations: STATUS,
        symptom: "kubectl wait times out, and kubectl rollout status misses a failed rollout" },
    Description { fix: Fix::PodStatus, name: "pod-status", kinds: &[POD], operations: &[AggregateStatus],
        symptom: "A Pod is never Ready, and its containers have no names" },
    Description { fix: Fix::ClaimStatus, name: "claim-status", kinds: &[CLAIM], operations: &[AggregateStatus],
        symptom: "A claim that no member has is Bound, and a bound one has no capacity" },
    Description { fix: Fix::AutoscalerConditions, name: "autoscaler-conditions", kinds: &[AUTOSCALER],
        operations: STATUS,
        symptom: "An autoscaler has no conditions" },
    Description { fix: Fix::BudgetConditions, name: "budget-conditions", kinds: &[BUDGET], operations: STATUS,
        symptom: "A disruption budget has no conditions" },
    Description { fix: Fix::JobStatus, name: "job-status", kinds: &[JOB], operations: &[AggregateStatus],
        symptom: "A Job is never Suspended, and never finishes when a member's Kubernetes or clock differs" },
    Description { fix: Fix::JobFailure, name: "job-failure", kinds: &[JOB], operations: &[AggregateStatus],
        symptom: "A Job never finishes after it failed in a member, or a member left" },
    Description { fix: Fix::JobHealth, name: "job-health", kinds: &[JOB],
        operations: &[AggregateStatus, InterpretHealth],
        symptom: "A failed Job never fails over, even with the label hubside.io/rerun-on-failure" },
    Description { fix: Fix::PodRequirements, name: "pod-requirements",
        kinds: &[DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB, POD], operations: &[InterpretReplica],
        symptom: "Sidecars and pod-level resources are left out of what a replica needs" },
    Description { fix: Fix::IngressTls, name: "ingress-tls", kinds: &[INGRESS], operations: &[InterpretDependency],
        symptom: "One tls entry without a secretName keeps all Secrets from being propagated" },
];

impl Description {
    pub(crate) fn covers(&self, api_version: &str, kind: &str, operation: Operation) -> bool {
        self.kinds.contains(&(api_version, kind)) && self.operations.contains(&operation)
    }
}

/// A set of fixes, one bit each. The default is none, which gives Karmada's own answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fixes(u32);

impl Fixes {
    pub(crate) const ALL: Self = Self((1 << FIXES.len()) - 1);

    /// The set that the words of `--fixes` give, read in order. They start from all, unless the first is a name.
    pub(crate) fn chosen(choices: &[Choice]) -> Self {
        let mut choices = choices.iter().filter(|choice| !matches!(choice, Choice::Blank)).peekable();
        let start = if let Some(Choice::With(_)) = choices.peek() { Self::default() } else { Self::ALL };
        choices.fold(start, |set, choice| match *choice {
            Choice::Blank => set,
            Choice::Exactly(fixes) => fixes,
            Choice::With(fix) => Self(set.0 | 1 << fix as u32),
            Choice::Without(fix) => set.without(fix),
        })
    }

    pub(crate) fn has(self, fix: Fix) -> bool {
        self.0 & 1 << fix as u32 != 0
    }

    pub(crate) fn without(self, fix: Fix) -> Self {
        Self(self.0 & !(1 << fix as u32))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'static Description> {
        FIXES.iter().filter(move |description| self.has(description.fix))
    }

    /// The names of those that change this kind's answer to this operation.
    pub(crate) fn covering(self, api_version: &str, kind: &str, operation: Operation) -> Vec<&'static str> {
        self.iter().filter(|fix| fix.covers(api_version, kind, operation)).map(|fix| fix.name).collect()
    }
}

/// One word of `--fixes`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Choice {
    /// Empty text, as of an unset variable.
    Blank,
    Exactly(Fixes),
    With(Fix),
    Without(Fix),
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let find = |name: &str| {
            let names = || FIXES.each_ref().map(|description| description.name).join(", ");
            let found = FIXES.iter().find(|description| description.name == name);
            found
                .map(|description| description.fix)
                .ok_or_else(|| format!("there is no such fix. Give all, none, or any of: {}", names()))
        };
        match text.trim() {
            "" => Ok(Self::Blank),
            "all" => Ok(Self::Exactly(Fixes::ALL)),
            "none" => Ok(Self::Exactly(Fixes::default())),
            word => match word.strip_prefix('-') {
                Some(name) => find(name).map(Self::Without),
                None => find(word).map(Self::With),
            },
        }
    }
}
