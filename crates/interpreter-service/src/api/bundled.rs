//! The third-party kinds that Karmada bundles scripts for, at commit f8fdd02d. A webhook's claim hides those.

/// An API version, its kinds that have a status script, and its others.
#[rustfmt::skip]
const BUNDLED: [(&str, &[&str], &[&str]); 14] = [
    ("apps.kruise.io/v1alpha1", &["BroadcastJob", "CloneSet", "DaemonSet", "SidecarSet", "UnitedDeployment"], &["AdvancedCronJob"]),
    ("apps.kruise.io/v1beta1", &["StatefulSet"], &[]),
    ("argoproj.io/v1alpha1", &[], &["Workflow"]),
    ("batch.volcano.sh/v1alpha1", &["Job"], &[]),
    ("flink.apache.org/v1beta1", &["FlinkDeployment"], &[]),
    ("helm.toolkit.fluxcd.io/v2beta1", &["HelmRelease"], &[]),
    ("kubeflow.org/v1", &["Notebook"], &["PyTorchJob", "TFJob"]),
    ("kubeflow.org/v2beta1", &["MPIJob"], &[]),
    ("kustomize.toolkit.fluxcd.io/v1", &["Kustomization"], &[]),
    ("kyverno.io/v1", &["ClusterPolicy", "Policy"], &[]),
    ("ray.io/v1", &[], &["RayCluster", "RayJob", "RayService"]),
    ("source.toolkit.fluxcd.io/v1", &["GitRepository"], &[]),
    ("source.toolkit.fluxcd.io/v1beta2", &["Bucket", "HelmChart", "HelmRepository", "OCIRepository"], &[]),
    ("sparkoperator.k8s.io/v1beta2", &["SparkApplication"], &[]),
];

pub(crate) fn reflects_status(api_version: &str, kind: &str) -> bool {
    BUNDLED.iter().any(|row| row.0 == api_version && row.1.contains(&kind))
}

pub(crate) fn has(api_version: &str, kind: &str) -> bool {
    BUNDLED.iter().any(|row| row.0 == api_version && (row.1.contains(&kind) || row.2.contains(&kind)))
}
