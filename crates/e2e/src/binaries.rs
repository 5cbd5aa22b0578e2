//! Where the services' executables are.

use std::env;
use std::path::{Path, PathBuf};

use hubside_testhub::workspace;

/// A folder with the services' executables, and with the examples in `examples/`.
#[derive(Clone)]
pub struct Binaries(PathBuf);

impl Binaries {
    /// The variable that names the folder for [`Self::under_test`].
    pub const VARIABLE: &str = "TEST_BINARIES";

    /// Those in the folder that [`Self::VARIABLE`] names, or else the debug builds.
    pub fn under_test() -> Self {
        let folder =
            env::var_os(Self::VARIABLE).map_or_else(|| workspace::target().join("debug"), PathBuf::from);
        Self(workspace::root().join(folder))
    }

    /// Those in `folder`.
    pub fn at(folder: &Path) -> std::io::Result<Self> {
        std::path::absolute(folder).map(Self)
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// One executable.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}
