//! Which kinds the hub serves. A 404 alone proves nothing, as a proxy without a backend sends one too.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;

use super::{Client, Error};
use crate::object::Kind;

impl Client {
    /// The first of `preferred` and `fallbacks` that discovery lists.
    pub async fn discover(&self, preferred: Kind, fallbacks: &[Kind]) -> Result<Kind, Error> {
        for kind in [&preferred].into_iter().chain(fallbacks) {
            let served = self.resources(&kind.api_version()).await?;
            if served.iter().any(|resource| resource.name == kind.plural) {
                return Ok(*kind);
            }
        }
        Err(Error::NotServed(preferred))
    }

    /// The kind that discovery lists under these names. Its strings are leaked, so ask once for each kind.
    pub async fn find_kind(&self, api_version: &str, name: &str) -> Result<Option<Kind>, Error> {
        let mut served = self.resources(api_version).await?.into_iter();
        Ok(served.find(|resource| resource.kind == name && !resource.name.contains('/')).map(|resource| {
            let api_version: &str = api_version.to_owned().leak();
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let APIResource { kind, name, namespaced, .. } = resource;
            Kind { group, version, name: kind.leak(), plural: name.leak(), namespaced }
        }))
    }

    /// Turns the 404 of a request for `kind` into [`Error::NotServed`], if discovery agrees.
    pub(crate) async fn explain(&self, kind: Kind, error: Error) -> Error {
        if error.code() != Some(404) {
            return error;
        }
        match self.discover(kind, &[]).await {
            Err(absent @ Error::NotServed(_)) => absent,
            _ => error,
        }
    }

    /// None only if the API server itself leaves `api_version` out of its groups.
    async fn resources(&self, api_version: &str) -> Result<Vec<APIResource>, Error> {
        let kube = self.kube();
        if api_version == "v1" {
            return Ok(kube.list_core_api_resources(api_version).await?.resources);
        }
        let groups = kube.list_api_groups().await?.groups;
        if groups.is_empty() {
            return Err(Error::Unreadable(serde::de::Error::custom("discovery lists no API group")));
        }
        if !groups.iter().flat_map(|group| &group.versions).any(|served| served.group_version == api_version)
        {
            return Ok(Vec::new());
        }
        Ok(kube.list_api_group_resources(api_version).await?.resources)
    }
}
