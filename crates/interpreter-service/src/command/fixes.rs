//! The `fixes` command.

use anyhow::Result;
use hubside_core::cli::Table;
use serde::Serialize;

use crate::{
    api::{fix::FIXES, operation::Operation},
    cli::FixesArgs,
};

#[derive(Serialize)]
struct Row {
    name: &'static str,
    kinds: Vec<&'static str>,
    operations: &'static [Operation],
    symptom: &'static str,
}

pub(crate) fn run(args: &FixesArgs) -> Result<()> {
    let rows = FIXES.each_ref().map(|description| Row {
        name: description.name,
        kinds: description.kinds.iter().map(|&(_, kind)| kind).collect(),
        operations: description.operations,
        symptom: description.symptom,
    });
    let cells = |row: &Row| {
        let operations: Vec<_> = row.operations.iter().map(|operation| operation.name()).collect();
        [row.name.into(), row.kinds.join(","), operations.join(","), row.symptom.into()]
    };
    args.output
        .print(&rows, |rows| Table::new(["NAME", "KIND", "OPERATION", "SYMPTOM"], rows.iter().map(cells)))
}
