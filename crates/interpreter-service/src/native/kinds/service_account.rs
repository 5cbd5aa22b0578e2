//! `ServiceAccount`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::{
    api::{error::Error, request::Request},
    native::{
        Outcome,
        path::{Edit, Source},
    },
};

/// Keeps the secrets that the member cluster has added, after the desired ones.
pub(crate) fn retain(request: &Request<'_>) -> Outcome {
    let (mut edit, observed) = (Edit::of(request)?, Source::observed(request)?);
    for list in ["secrets", "imagePullSecrets"] {
        let (mut names, mut merged): (BTreeSet<_>, Vec<_>) =
            entries(&edit.desired, list)?.into_iter().unzip();
        for (name, entry) in entries(&observed, list)? {
            if names.insert(name) {
                merged.push(entry);
            }
        }
        if merged.is_empty() {
            edit.remove(list)?;
        } else {
            edit.set(list, &merged)?;
        }
    }
    Ok(edit.finish())
}

fn entries<'a>(object: &Source<'a>, list: &str) -> Result<Vec<(SmolStr, &'a RawValue)>, Error> {
    #[derive(Deserialize)]
    struct Entry {
        name: Option<SmolStr>,
    }
    let names = object.get::<Vec<Entry>>(list)?.unwrap_or_default().into_iter().map(|entry| entry.name);
    let names: Vec<_> =
        names.collect::<Option<_>>().ok_or_else(|| object.error(list, "an entry has no name"))?;
    Ok(names.into_iter().zip(object.get::<Vec<&RawValue>>(list)?.unwrap_or_default()).collect())
}
