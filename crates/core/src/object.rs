//! An API object as we hold it: its identity, and a slim view of the fields that a decision reads.

mod single_pass;

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
pub(crate) use single_pass::Readable;
use smol_str::SmolStr;

/// A kind of object, at one version of its API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The API group, empty for the core group.
    pub group: &'static str,
    /// The API version within the group.
    pub version: &'static str,
    /// The `kind` of its objects.
    pub name: &'static str,
    /// The resource name in paths and roles.
    pub plural: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Kind {
    /// Kubernetes' `Lease`.
    pub const LEASE: Self = Self {
        group: "coordination.k8s.io",
        version: "v1",
        name: "Lease",
        plural: "leases",
        namespaced: true,
    };

    /// The `apiVersion` of its objects.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.to_owned()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }
}

/// Prints the name of the kind's CRD.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.plural, self.group)
    }
}

/// Names an object within its kind. Prints and serializes as `name` or `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: SmolStr,
    /// The object's name.
    pub name: SmolStr,
}

impl Key {
    /// The key of a namespaced object.
    pub fn new(namespace: impl Into<SmolStr>, name: impl Into<SmolStr>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The key of a cluster-scoped object.
    pub fn named(name: impl Into<SmolStr>) -> Self {
        Self::new("", name)
    }

    /// Reads `name` or `namespace/name`.
    pub fn parse(text: &str) -> Self {
        text.split_once('/').map_or_else(|| Self::named(text), |(namespace, name)| Self::new(namespace, name))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The fields of a kind that a service reads, deserialized from the whole object's JSON.
pub trait View: DeserializeOwned + fmt::Debug + Send + Sync + 'static {
    /// The kind, at the version to prefer.
    const KIND: Kind;
    /// The version to use where that one is not served, or fails in the conversion webhook.
    const FALLBACK: Option<Kind> = None;
    /// Whether it reads nothing outside `metadata`, so that the API server need send no more.
    const METADATA_ONLY: bool = false;
}

/// Any view. Implement it only for one that fits several kinds, and name the kind at each use.
pub trait AnyView: DeserializeOwned + fmt::Debug + Send + Sync + 'static {
    /// See [`View::METADATA_ONLY`].
    const METADATA_ONLY: bool = false;
}

impl<V: View> AnyView for V {
    const METADATA_ONLY: bool = <V as View>::METADATA_ONLY;
}

/// The view of an object that matters only by being there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Exists {}

impl AnyView for Exists {
    const METADATA_ONLY: bool = true;
}

/// One object. If its view does not parse, the object still exists, and `view` says what is wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Object<V> {
    /// Its namespace and name.
    pub key: Key,
    /// Tells it from an earlier object of the same name.
    pub uid: SmolStr,
    /// The precondition for a write.
    pub resource_version: SmolStr,
    /// Whether it has a `deletionTimestamp`.
    pub deleting: bool,
    /// The fields that we read.
    pub view: Result<V, Box<str>>,
}

#[derive(Deserialize)]
struct Head {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    name: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    namespace: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    uid: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    resource_version: SmolStr,
    deletion_timestamp: Option<IgnoredAny>,
}

impl Identity {
    fn with<V>(self, view: Result<V, Box<str>>) -> Object<V> {
        let Self { name, namespace, uid, resource_version, deletion_timestamp } = self;
        Object {
            key: Key::new(namespace, name),
            uid,
            resource_version,
            deleting: deletion_timestamp.is_some(),
            view,
        }
    }
}

impl<V: AnyView> Object<V> {
    /// Reads one object. Only one without a readable `metadata.name` is an error.
    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        // As bytes, like a list, so that the parser is compiled once for each view.
        serde_json::from_slice(json.as_bytes())
            .map(|Readable(object)| object)
            .or_else(|_| Self::in_two_passes(json))
    }

    /// Reads the identity by itself, so that it survives a view that does not parse.
    fn in_two_passes(json: &str) -> serde_json::Result<Self> {
        let Head { metadata } = serde_json::from_str(json)?;
        // This names the field at fault, which is too slow to do for every object.
        let view = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        Ok(metadata.with(view.map_err(|error| without_position(&error.to_string()).into())))
    }

    /// Reads an object from a file or a test.
    pub fn from_value(value: &serde_json::Value) -> serde_json::Result<Self> {
        // Checked on the tree first, so that an error gives no position in text that no user sees.
        Head::deserialize(value)?;
        Self::from_json(&value.to_string())
    }
}

impl<V> Object<V> {
    /// Its `resourceVersion` as a number, which orders the versions within one kind. 0 if it has none.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }
}

/// Works only straight from JSON text, which it borrows.
impl<'de, V: AnyView> Deserialize<'de> for Object<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(<&RawValue>::deserialize(deserializer)?.get()).map_err(de::Error::custom)
    }
}

/// The position is in text that no user sees.
fn without_position(message: &str) -> &str {
    message.rsplit_once(" at line ").map_or(message, |(cause, _)| cause)
}

/// For `deserialize_with`: reads `null` as the default, as Go does.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct Sized {
        spec: Spec,
    }

    #[derive(Debug, Deserialize)]
    struct Spec {
        size: u8,
    }

    impl AnyView for Sized {}

    #[test]
    fn a_bad_object_keeps_its_identity_and_spoils_no_list() {
        let list = r#"[
            {"metadata": {"name": "bad", "uid": "1", "deletionTimestamp": "x"}, "spec": {"size": "big"}},
            {"metadata": {"name": "good", "namespace": "n", "deletionTimestamp": null}, "spec": {"size": 3}}
        ]"#;
        let [bad, good]: [Object<Sized>; 2] = serde_json::from_str(list).unwrap();
        assert_eq!((bad.key, bad.uid.as_str(), bad.deleting), (Key::named("bad"), "1", true));
        assert_eq!(&*bad.view.unwrap_err(), r#"spec.size: invalid type: string "big", expected u8"#);
        assert_eq!((good.key, good.deleting, good.view.unwrap().spec.size), (Key::parse("n/good"), false, 3));
    }
}
