//! Which kinds and operations have an answer, and what gives it.

use std::collections::BTreeMap;

use anyhow::Result;
use hubside_core::cli::warn;
use serde::Serialize;

use crate::{
    api::operation::Operation, cli::MatrixArgs, lua::customizations::Customizations, native::registry,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    pub(super) api_version: String,
    pub(super) kind: String,
    pub(super) operations: BTreeMap<Operation, Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    Native,
    Lua,
}

/// Sorted by API version and kind.
pub(super) fn rows(args: &MatrixArgs) -> Result<Vec<Row>> {
    let scripts = Customizations::load(args.customizations.as_deref())?;
    for warning in &scripts.warnings {
        warn(warning);
    }
    let native = registry::pairs(args.fixes.get()).map(|pair| (pair, Source::Native));
    let mut kinds = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((api_version, kind, operation), source) in
        native.chain(scripts.pairs().map(|pair| (pair, Source::Lua)))
    {
        kinds.entry((api_version, kind)).or_default().insert(operation, source);
    }
    let rows = kinds.into_iter().map(|((api_version, kind), operations)| Row {
        api_version: api_version.into(),
        kind: kind.into(),
        operations,
    });
    Ok(rows.collect())
}
