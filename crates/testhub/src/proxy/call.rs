//! What a request asks for, in RBAC's terms, and how to pick some out.

use std::time::Instant;

use http::{HeaderValue, Method, Uri};

use super::Fault;

/// Stands for every resource.
pub const ANY: &str = "*";

const DRY_RUN: &str = "dryRun=All";

/// As in an RBAC rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "Kubernetes' own verbs")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Call {
    /// When it arrived.
    pub at: Instant,
    /// What it does.
    pub verb: Verb,
    /// The plural, without a subresource. Empty for discovery and the like.
    pub resource: String,
    /// `name` or `namespace/name`. Empty for a collection.
    pub key: String,
    /// The path and the query.
    pub uri: String,
    /// The request's body.
    pub body: String,
    /// The status from the hub or from a fault. `None` while it is pending, or if it was disconnected.
    pub status: Option<u16>,
    /// The last fault that hit it.
    pub fault: Option<Fault>,
    pub(super) authorization: Option<HeaderValue>,
}

impl Call {
    pub(super) fn new(method: &Method, uri: &Uri, body: &[u8]) -> Self {
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let below_version = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let (resource, key) = match below_version {
            ["namespaces", namespace, resource, name, ..] => (*resource, format!("{namespace}/{name}")),
            ["namespaces", _, resource] | [resource] => (*resource, String::new()),
            [resource, name, ..] => (*resource, (*name).to_owned()),
            [] => ("", String::new()),
        };
        let mut query = uri.query().unwrap_or_default().split('&');
        let verb = match *method {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::PATCH => Verb::Patch,
            Method::DELETE => Verb::Delete,
            _ if query.any(|pair| matches!(pair, "watch=true" | "watch=1")) => Verb::Watch,
            _ if key.is_empty() && !resource.is_empty() => Verb::List,
            _ => Verb::Get,
        };
        let (uri, body) = (uri.to_string(), String::from_utf8_lossy(body).into_owned());
        Self {
            at: Instant::now(),
            verb,
            resource: resource.to_owned(),
            key,
            uri,
            body,
            status: None,
            fault: None,
            authorization: None,
        }
    }

    /// Whether it would change an object. Dry runs, and token and access reviews, do not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, Verb::Get | Verb::List | Verb::Watch)
            && !self.resource.ends_with("reviews")
            && !self.is_dry_run()
    }

    /// Whether it only asks if the hub would admit a write.
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains(DRY_RUN)
    }
}

/// Some of the calls, such as `Calls::to("leases").writes().times(1)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Calls {
    resource: String,
    verbs: Vec<Verb>,
    only_writes: bool,
    uri_part: String,
    token: Option<String>,
    before: Option<Instant>,
    pub(super) remaining: usize,
    pub(super) were_hit: bool,
}

impl Calls {
    /// Every call.
    pub fn all() -> Self {
        Self::to(ANY)
    }

    /// The calls to one resource and its subresources.
    pub fn to(resource: &str) -> Self {
        let resource = resource.to_owned();
        Self {
            resource,
            verbs: Vec::new(),
            only_writes: false,
            uri_part: String::new(),
            token: None,
            before: None,
            remaining: usize::MAX,
            were_hit: false,
        }
    }

    /// Only those with this verb. Call it again to allow another.
    pub fn verb(mut self, verb: Verb) -> Self {
        self.verbs.push(verb);
        self
    }

    /// Only those that change objects.
    pub fn writes(self) -> Self {
        Self { only_writes: true, ..self }
    }

    /// Only dry runs, which [`Self::writes`] leaves out.
    pub fn dry_runs(self) -> Self {
        self.containing(DRY_RUN)
    }

    /// Only those whose path or query contains `text`.
    pub fn containing(self, text: &str) -> Self {
        Self { uri_part: text.to_owned(), ..self }
    }

    /// Only those with this bearer token.
    pub fn bearing(self, token: &str) -> Self {
        Self { token: Some(format!("Bearer {token}")), ..self }
    }

    /// Only those that arrived before `moment`, such as the watches that were open then.
    pub fn before(self, moment: Instant) -> Self {
        Self { before: Some(moment), ..self }
    }

    /// For a fault: it is used up after so many calls.
    pub fn times(self, times: usize) -> Self {
        Self { remaining: times, ..self }
    }

    pub(super) fn include(&self, call: &Call) -> bool {
        (self.resource == ANY || self.resource == call.resource)
            && (self.verbs.is_empty() || self.verbs.contains(&call.verb))
            && (!self.only_writes || call.is_write())
            && call.uri.contains(&self.uri_part)
            && self
                .token
                .as_ref()
                .is_none_or(|token| call.authorization.as_ref().is_some_and(|sent| sent == token))
            && self.before.is_none_or(|moment| call.at < moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_read_as_rbac_reads_it() {
        let cases = [
            (Method::GET, "/apis/g/v1", Verb::Get, "", ""),
            (Method::GET, "/api/v1/namespaces", Verb::List, "namespaces", ""),
            (Method::GET, "/api/v1/namespaces/a", Verb::Get, "namespaces", "a"),
            (Method::GET, "/apis/g/v1/leases?&watch=true&x=1", Verb::Watch, "leases", ""),
            (Method::POST, "/apis/g/v1/namespaces/a/leases", Verb::Create, "leases", ""),
            (Method::PUT, "/apis/g/v1/namespaces/a/leases/b", Verb::Update, "leases", "a/b"),
            (Method::PATCH, "/apis/g/v1/clusters/a/status", Verb::Patch, "clusters", "a"),
        ];
        for (method, uri, verb, resource, key) in cases {
            let call = Call::new(&method, &uri.parse().unwrap(), b"");
            assert_eq!((call.verb, &*call.resource, &*call.key), (verb, resource, key), "{uri}");
        }
    }
}
