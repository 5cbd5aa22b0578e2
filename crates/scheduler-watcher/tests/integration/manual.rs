//! The flags and routes are pinned, and the manual lists them.

use anyhow::Result;
use hubside_testhub::docs;

use crate::{
    openapi::operations,
    support::{BINARY, PAGE},
};

#[test]
fn the_help_is_pinned() -> Result<()> {
    insta::assert_snapshot!("help", docs::help(BINARY, &[])?);
    for name in ["run", "explain", "check", "stuck", "rerun", "move", "tail", "completions"] {
        insta::assert_snapshot!(format!("help-{name}"), docs::help(BINARY, &[name])?);
    }
    Ok(())
}

#[test]
fn the_manual_lists_every_flag() -> Result<()> {
    docs::check_flags(PAGE, BINARY)
}

#[test]
fn the_routes_are_pinned() {
    let lines: Vec<_> = operations().map(|(method, path, _)| format!("{method} {path}")).collect();
    insta::assert_snapshot!("routes", lines.join("\n"));
}
