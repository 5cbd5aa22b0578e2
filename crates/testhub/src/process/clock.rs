//! Steps the wall clock of chosen child processes, as NTP does. Their monotonic clock is left alone.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::guard::Scratch;

/// A wall clock that a test can set. It is a preloaded library, built with the C compiler that Cargo links with.
pub struct Clock(Scratch);

impl Clock {
    /// A clock that is right.
    pub fn new() -> Result<Self> {
        let scratch = Scratch::new()?;
        let source = scratch.write("clock.c", include_str!("clock.c"))?;
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"]).arg(scratch.path().join("clock.so")).arg(source);
        ensure!(cc.status().context("running cc")?.success(), "cc cannot build the clock");
        Ok(Self(scratch))
    }

    /// Makes `command` read this clock.
    pub fn drive<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let folder = self.0.path();
        command.env("LD_PRELOAD", folder.join("clock.so")).env("TESTHUB_CLOCK", folder.join("offset"))
    }

    /// Sets it so many `seconds` ahead of the true time, or behind it.
    pub fn set_offset(&self, seconds: i64) -> Result<()> {
        Ok(fs::rename(self.0.write("next", seconds.to_string())?, self.0.path().join("offset"))?)
    }
}
