//! The flags and routes are pinned, and the manual lists them.

use std::collections::BTreeSet;

use anyhow::Result;
use hubside_testhub::docs;

use crate::{
    openapi::operations,
    support::{BINARY, PAGE},
};

#[test]
fn the_help_is_pinned() -> Result<()> {
    insta::assert_snapshot!("help", docs::help(BINARY, &[])?);
    for name in ["run", "explain", "check", "tail", "completions"] {
        insta::assert_snapshot!(format!("help-{name}"), docs::help(BINARY, &[name])?);
    }
    Ok(())
}

#[test]
fn the_manual_lists_every_flag() -> Result<()> {
    docs::check_flags(PAGE, BINARY)
}

#[test]
fn the_router_the_openapi_file_and_the_manual_have_the_same_routes() -> Result<()> {
    // A router cannot list its routes, so they are read from its source.
    let calls = include_str!("../../src/routes.rs").split(".route(\"").skip(1);
    let routed: BTreeSet<_> = calls.map(|call| call.split('"').next().unwrap().to_owned()).collect();
    docs::compare("openapi.yaml", &operations().map(|(_, path, _)| path.to_owned()).collect(), &routed)?;
    docs::compare(PAGE, &docs::listed(PAGE, "/v1/")?, &routed)?;
    let lines: Vec<_> = operations().map(|(method, path, _)| format!("{method} {path}")).collect();
    insta::assert_snapshot!("routes", lines.join("\n"));
    Ok(())
}
