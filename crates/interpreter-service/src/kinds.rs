//! The `kinds` command, and the matrix that it shares with `webhook-config`.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use hubside_core::cli::{Output, Table, escape};
use serde::Serialize;

use crate::{customizations::Customizations, operation::Operation, registry};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    matrix: Matrix,

    /// How to print it
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Output,
}

/// What the matrix is made from, besides the registry.
#[derive(clap::Args)]
pub(crate) struct Matrix {
    /// The folder of scripts that `serve` is given
    #[arg(long, value_name = "DIR")]
    customizations: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Row {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) operations: BTreeMap<Operation, Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    Native,
    Lua,
}

impl Matrix {
    /// Sorted by API version and kind.
    pub(crate) fn rows(&self) -> Result<Vec<Row>> {
        let scripts = Customizations::load(self.customizations.as_deref())?;
        for warning in &scripts.warnings {
            eprintln!("warning: {}", escape(warning));
        }
        let native = registry::pairs().map(|pair| (pair, Source::Native));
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
}

pub(crate) fn run(args: &Args) -> Result<()> {
    // After the first two, in the order of `Operation::ALL`.
    let headings = [
        "APIVERSION",
        "KIND",
        "RETAIN",
        "REPLICA",
        "COMPONENT",
        "REVISE",
        "STATUS",
        "AGGREGATE",
        "HEALTH",
        "DEPENDENCY",
    ];
    let cell = |row: &Row, column: usize| match column {
        0 => row.api_version.clone(),
        1 => row.kind.clone(),
        _ => match row.operations.get(&Operation::ALL[column - 2]) {
            Some(Source::Native) => "native".into(),
            Some(Source::Lua) => "lua".into(),
            None => String::new(),
        },
    };
    args.output.print(&args.matrix.rows()?, |rows| {
        Table::new(headings, rows.iter().map(|row| std::array::from_fn(|column| cell(row, column))))
    })
}
