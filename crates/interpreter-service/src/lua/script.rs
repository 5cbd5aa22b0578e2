//! A compiled script.

use std::sync::atomic::{AtomicU64, Ordering};

use mlua::chunk::Compiler;

use super::key_order;

/// Compiled once, and loaded by each sandbox that comes to run it.
pub(crate) struct Script {
    /// Never used twice, so a sandbox cannot mistake an edited script for one that it has loaded.
    pub(super) id: u64,
    /// The name of the customization.
    pub(crate) name: String,
    pub(super) bytecode: Vec<u8>,
}

impl Script {
    /// An error starts with `<string>:LINE:`, as those of a running script do.
    pub(crate) fn compile(name: &str, source: &str) -> Result<Self, String> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        match Compiler::new().compile(source) {
            Ok(as_written) => {
                // Only Luau's own syntax, such as a type annotation, makes the rewritten script invalid.
                let ordered =
                    key_order::rewrite(source).and_then(|source| Compiler::new().compile(source).ok());
                let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
                Ok(Self { id, name: name.into(), bytecode: ordered.unwrap_or(as_written) })
            }
            Err(mlua::Error::SyntaxError { message, .. }) => {
                let hint = if has_label(source) { " (goto and labels are not supported)" } else { "" };
                Err(format!("<string>:{message}{hint}"))
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Whether the script seems to use `goto`, which Luau lacks and does not name in its error.
fn has_label(source: &str) -> bool {
    source.contains("goto ") && source.contains("::")
}
