//! Works out which OCM a hub runs, as far as a hand-over and the copying of annotations depend on it.

use hubside_core::{
    cache::Watch,
    client::Error,
    object::{Kind, View, or_default},
    ocm,
    source::Source,
};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ocm {
    /// From the tag of the add-on manager's image.
    Release { major: u32, minor: u32 },
    /// 1.2 or later.
    ServesV1beta1,
    /// Up to 1.1.
    LacksV1beta1,
    /// Files that were saved at v1alpha1, which every hub serves.
    Unknown,
}

impl Ocm {
    /// Whether the stock manager may have the annotation sync, which came with 1.3.
    pub(crate) fn may_sync_annotations(self) -> bool {
        match self {
            Self::Release { major, minor } => (major, minor) >= (1, 3),
            other => other != Self::LacksV1beta1,
        }
    }
}

#[derive(Debug, Deserialize)]
struct ClusterManager {
    #[serde(default, deserialize_with = "or_default")]
    spec: Spec,
}

#[derive(Debug, Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default", rename = "addOnManagerImagePullSpec")]
    image: String,
}

impl View for ClusterManager {
    const KIND: Kind = Kind {
        group: "operator.open-cluster-management.io",
        version: "v1",
        name: "ClusterManager",
        plural: "clustermanagers",
        namespaced: false,
    };
}

pub(crate) async fn detect(source: &Source) -> anyhow::Result<Ocm> {
    let managers = match source.list::<ClusterManager>(&Watch::of::<ClusterManager>().optional()).await {
        // A role may not allow this, and the other signs will do.
        Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { code: 403, .. })) => Vec::new(),
        managers => managers?,
    };
    let release =
        managers.iter().flat_map(|manager| &manager.view).find_map(|manager| release_of(&manager.spec.image));
    let served = match source {
        Source::Hub(client) => match client.discover(ocm::ADDON, &[]).await {
            Ok(_) => Ocm::ServesV1beta1,
            Err(Error::NotServed(_)) => Ocm::LacksV1beta1,
            Err(error) => return Err(error.into()),
        },
        Source::Files(documents) => {
            if documents.iter().any(|document| document.value["apiVersion"] == ocm::ADDON.api_version()) {
                Ocm::ServesV1beta1
            } else {
                Ocm::Unknown
            }
        }
    };
    Ok(release.unwrap_or(served))
}

/// Only upstream's own tags count, such as `v0.15.2`. A distribution numbers its images in its own way.
fn release_of(image: &str) -> Option<Ocm> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(":v")?;
    let mut numbers = tag.split('.').map(str::parse::<u32>);
    let (major, minor) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    (major <= 1).then_some(Ocm::Release { major, minor })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upstream_tag_names_a_release() {
        let release = |major, minor| Some(Ocm::Release { major, minor });
        let cases = [
            ("example.com/ocm/addon-manager:v0.15.2", release(0, 15)),
            ("example.com:5000/addon-manager:v1.3.0-rc.1@sha256:00", release(1, 3)),
            ("example.com/addon-manager:latest", None),
            ("example.com/addon-manager@sha256:00", None),
            ("example.com/addon-manager:v2.6.1", None),
            ("", None),
        ];
        for (image, want) in cases {
            assert_eq!(release_of(image), want, "{image}");
        }
    }
}
