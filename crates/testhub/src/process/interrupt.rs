//! Ctrl-C, for a program that has started children.
//!
//! Without this they still die, but a moment after their parent rather than before it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use tokio::runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::guard::clean_up_and_exit;

static IS_AWAITED: AtomicBool = AtomicBool::new(false);

/// From now on, SIGINT and SIGTERM end all children and remove all scratch folders before this process exits.
pub fn clean_up_first() -> Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    thread::spawn(move || {
        let code = runtime.block_on(async {
            tokio::select! {
                _ = interrupt.recv() => 130,
                _ = terminate.recv() => 143,
            }
        });
        clean_up_and_exit(if IS_AWAITED.load(Ordering::Relaxed) { 0 } else { code })
    });
    Ok(())
}

/// Makes the signal the normal way to end, with status 0.
pub fn expect() {
    IS_AWAITED.store(true, Ordering::Relaxed);
}
