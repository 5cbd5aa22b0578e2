//! The `fixes` command.

use anyhow::Result;
use hubside_core::cli::Table;
use serde::Serialize;

use crate::{
    api::{fix::FIXES, operation::Operation},
    cli::FixesArgs,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: &'static str,
    always_on: bool,
    kinds: Vec<&'static str>,
    operations: &'static [Operation],
    symptom: &'static str,
}

pub(crate) fn run(args: &FixesArgs) -> Result<()> {
    let rows = FIXES.each_ref().map(|description| Row {
        name: description.name,
        always_on: description.fix.is_always_on(),
        kinds: description.kinds.iter().map(|&(_, kind)| kind).collect(),
        operations: description.operations,
        symptom: description.symptom,
    });
    let cells = |row: &Row| {
        let operations: Vec<_> = row.operations.iter().map(|operation| operation.name()).collect();
        let default = if row.always_on { "on" } else { "off" };
        [row.name.into(), default.into(), row.kinds.join(","), operations.join(","), row.symptom.into()]
    };
    args.output.print(&rows, |rows| {
        Table::new(["NAME", "DEFAULT", "KIND", "OPERATION", "SYMPTOM"], rows.iter().map(cells))
    })
}
