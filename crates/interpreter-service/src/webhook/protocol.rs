//! Karmada's `ResourceInterpreterContext`: the request in it, and the reply.

mod nesting;
mod object;
mod reply;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use self::object::Object;
use crate::api::{
    error::Error,
    fix::Fixes,
    operation::Operation,
    request::{API_VERSION, Request},
};

pub(crate) use self::reply::Reply;

const KIND: &str = "ResourceInterpreterContext";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Context<Q> {
    api_version: Option<SmolStr>,
    kind: Option<SmolStr>,
    request: Object<Q>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    #[serde(default)]
    uid: String,
    kind: Option<Object<GroupVersionKind>>,
    operation: Option<SmolStr>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    observed_object: Option<&'a RawValue>,
    replicas: Option<i32>,
    aggregated_status: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct GroupVersionKind {
    #[serde(default)]
    group: SmolStr,
    version: SmolStr,
    kind: SmolStr,
}

/// A request body that has been checked, and split into its parts.
pub(crate) struct ParsedRequest<'a> {
    pub(crate) uid: String,
    api_version: SmolStr,
    kind: SmolStr,
    /// The request, with `api_version`, `kind` and `fixes` still empty.
    rest: Request<'a>,
}

impl<'a> ParsedRequest<'a> {
    /// Parses and checks a body. The error is the refusal to send.
    pub(crate) fn read(body: &'a [u8]) -> Result<Self, Reply> {
        let text = str::from_utf8(body).map_err(|error| Reply::unreadable(&error))?;
        let Object(context) = serde_json::from_str(text).map_err(|error| refuse(text, &error))?;
        Self::check(context, text).map_err(|error| match uid(text) {
            Some(uid) => Reply::to(&uid, Err(error)),
            None => Reply::unreadable(&error),
        })
    }

    fn check(context: Context<Wire<'a>>, text: &str) -> Result<Self, Error> {
        nesting::check(text)?;
        let Context { api_version, kind, request: Object(request) } = context;
        if api_version.is_some_and(|given| given != API_VERSION) || kind.is_some_and(|given| given != KIND) {
            return Err(Error::Unsupported(format!("the body is not a {KIND} of {API_VERSION}")));
        }
        let missing = |field| Error::Invalid(format!("request.{field} is missing"));
        let name = request.operation.ok_or_else(|| missing("operation"))?;
        let operation = Operation::from_name(&name)
            .ok_or_else(|| Error::Unsupported(format!("unknown operation {name:?}")))?;
        let Object(GroupVersionKind { group, version, kind }) =
            request.kind.ok_or_else(|| missing("kind"))?;
        let rest = Request {
            api_version: "",
            kind: "",
            operation,
            object: shaped(request.object, "object", '{')?.ok_or_else(|| missing("object"))?,
            observed: shaped(request.observed_object, "observedObject", '{')?,
            replicas: request.replicas.unwrap_or_default(),
            aggregated_status: shaped(request.aggregated_status, "aggregatedStatus", '[')?,
            fixes: Fixes::default(),
        };
        if operation == Operation::Retain {
            rest.require_observed()?;
        }
        let api_version = if group.is_empty() { version } else { format_smolstr!("{group}/{version}") };
        Ok(Self { uid: request.uid, api_version, kind, rest })
    }

    pub(crate) fn request(&self, fixes: Fixes) -> Request<'_> {
        Request { api_version: &self.api_version, kind: &self.kind, fixes, ..self.rest }
    }
}

fn shaped<'a>(
    value: Option<&'a RawValue>,
    field: &str,
    opening: char,
) -> Result<Option<&'a RawValue>, Error> {
    if value.is_some_and(|value| !value.get().starts_with(opening)) {
        let shape = if opening == '[' { "a list" } else { "an object" };
        return Err(Error::Invalid(format!("request.{field} must be {shape}")));
    }
    Ok(value)
}

/// The uid of a request that is otherwise unreadable. Karmada shows our message only in a reply that echoes its uid.
fn uid(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Identified {
        uid: String,
    }
    serde_json::from_str(text).ok().map(|Object::<Context<Identified>>(context)| context.request.0.uid)
}

fn refuse(text: &str, error: &serde_json::Error) -> Reply {
    let Some(uid) = uid(text) else { return Reply::unreadable(error) };
    // Finding the field is too slow to do for every request.
    let mut parser = serde_json::Deserializer::from_str(text);
    let located = serde_path_to_error::deserialize::<_, Context<Wire<'_>>>(&mut parser).err();
    Reply::to(&uid, Err(located.map_or_else(|| Error::invalid(error), Error::invalid)))
}
