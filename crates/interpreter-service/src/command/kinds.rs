//! The `kinds` command.

use anyhow::Result;
use hubside_core::cli::Table;

use super::matrix::{self, Row, Source};
use crate::{api::operation::Operation, cli::KindsArgs};

pub(crate) fn run(args: &KindsArgs) -> Result<()> {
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
    args.output.print(&matrix::rows(&args.matrix)?, |rows| {
        Table::new(headings, rows.iter().map(|row| std::array::from_fn(|column| cell(row, column))))
    })
}
