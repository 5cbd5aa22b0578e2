//! Writes log lines to standard error, and drops them while nobody reads it.
//!
//! A plain write to a full pipe would block the one thread, and with it the probes and the election.

use std::io::{self, Write};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};

/// A pipe that reports room takes this much without blocking.
const PIECE: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
/// How long a reader may keep us waiting before lines are dropped.
const MAX_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// The lines dropped since the last whole one.
static DROPPED: Mutex<u64> = Mutex::new(0);

/// Takes one whole line in each write.
pub(super) struct Stderr {
    pub(super) json: bool,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut dropped = DROPPED.lock();
        if *dropped > 0 {
            let message = format!("dropped {dropped} log lines, as standard error was not read");
            // The first break ends a line that was cut short.
            let notice = if self.json {
                format!("\n{{\"level\":\"WARN\",\"message\":\"{message}\"}}\n")
            } else {
                format!("\nWARN {message}\n")
            };
            if write_within(notice.as_bytes(), &Timespec::default()) {
                *dropped = 0;
            }
        }
        if *dropped > 0 || !write_within(line, &MAX_WAIT) {
            *dropped += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_within(text: &[u8], wait: &Timespec) -> bool {
    let mut stderr = io::stderr().lock();
    text.chunks(PIECE).all(|piece| {
        let room = retry_on_intr(|| poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(wait)));
        room != Ok(0) && stderr.write_all(piece).is_ok()
    })
}
