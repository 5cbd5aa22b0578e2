//! Replies, in the forms that Karmada's client understands.

use std::fmt::Display;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;
use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::{API_VERSION, KIND};
use crate::api::{
    answer::{Answer, Component, Requirements},
    dependency::Dependency,
    error::Error,
};

/// Where an error message is cut. It may quote a value of any size, and Karmada copies it into logs and events.
const MAX_MESSAGE_BYTES: usize = 2048;

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) json: Vec<u8>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Context<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
struct Response<'a> {
    uid: &'a str,
    successful: bool,
    #[serde(flatten)]
    members: Option<Members>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Members {
    Replicas {
        replicas: i32,
        #[serde(skip_serializing_if = "Option::is_none")]
        replica_requirements: Option<Requirements>,
    },
    Components {
        components: Vec<Component>,
    },
    Patch {
        patch: String,
        patch_type: &'static str,
    },
    Dependencies {
        dependencies: Vec<Dependency>,
    },
    Status {
        raw_status: Box<RawValue>,
    },
    Health {
        healthy: bool,
    },
    Failure {
        status: Failure,
    },
}

#[derive(Serialize)]
struct Failure {
    code: u16,
    message: String,
}

impl Reply {
    /// The reply to a request whose uid is known. A failure is HTTP 200 too, unless a retry may help.
    pub(crate) fn to(uid: &str, outcome: Result<Answer, Error>) -> Self {
        let successful = outcome.is_ok();
        let failure =
            |code, message: &str| Some(Members::Failure { status: Failure { code, message: cut(message) } });
        let members = match outcome {
            Ok(Answer::Replicas { replicas, requirements }) => {
                Some(Members::Replicas { replicas, replica_requirements: requirements })
            }
            Ok(Answer::Components(components)) => Some(Members::Components { components }),
            Ok(Answer::Patch(patch)) => patch.json().map(|steps| Members::Patch {
                patch: BASE64_STANDARD.encode(steps),
                patch_type: "JSONPatch",
            }),
            Ok(Answer::Dependencies(dependencies)) => Some(Members::Dependencies { dependencies }),
            Ok(Answer::Status(raw_status)) => Some(Members::Status { raw_status }),
            Ok(Answer::Healthy(healthy)) => Some(Members::Health { healthy }),
            Err(Error::Invalid(message)) => failure(400, &message),
            Err(Error::Script(message)) => failure(500, &message),
            Err(Error::Unsupported(message)) => failure(501, &message),
            Err(Error::Busy(message)) => return Self::refusal(StatusCode::SERVICE_UNAVAILABLE, &message),
        };
        let context =
            Context { api_version: API_VERSION, kind: KIND, response: Response { uid, successful, members } };
        let mut json = Vec::with_capacity(1000);
        match serde_json::to_writer(&mut json, &context) {
            Ok(()) => Self { status: StatusCode::OK, json },
            Err(error) => Self::refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }

    /// An HTTP error with a Kubernetes `Status`, from which client-go takes the message.
    pub(crate) fn refusal(status: StatusCode, message: &str) -> Self {
        let body = json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "code": status.as_u16(),
            "message": cut(message),
        });
        Self { status, json: body.to_string().into() }
    }

    pub(crate) fn unreadable(cause: &dyn Display) -> Self {
        Self::refusal(StatusCode::BAD_REQUEST, &format!("cannot read the request: {cause}"))
    }
}

fn cut(message: &str) -> String {
    let kept = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
    if kept.len() == message.len() { kept.into() } else { format!("{kept}...") }
}
