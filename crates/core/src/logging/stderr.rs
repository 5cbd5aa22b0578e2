//! Hands log lines to a thread that writes them to standard error, and drops them while nobody reads it.
//!
//! A plain write to a full pipe would block the one thread, and with it the probes and the election.

use std::{
    io::{self, Write},
    sync::{OnceLock, mpsc},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};

/// The queue is allocated whole, so the library's 128,000 lines would cost 4 MiB.
const MAX_WAITING_LINES: usize = 4096;
const FLUSH_WITHIN: Duration = Duration::from_secs(2);

static WORKER: Mutex<Option<WorkerGuard>> = Mutex::new(None);
static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

pub(super) fn start() -> NonBlocking {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).thread_name("log");
    let (writer, worker) = builder.finish(Stderr { reported: 0 });
    DROPPED.get_or_init(|| writer.error_counter());
    WORKER.lock().get_or_insert(worker);
    writer
}

/// Writes the lines that still wait when it is dropped, as the process exits.
pub(crate) struct FlushOnExit;

impl Drop for FlushOnExit {
    fn drop(&mut self) {
        let Some(worker) = WORKER.lock().take() else { return };
        // With a full queue the guard complains on standard output, which may be the same full pipe.
        let (done, wait) = mpsc::channel::<()>();
        thread::spawn(move || drop((worker, done)));
        wait.recv_timeout(FLUSH_WITHIN).ok();
    }
}

struct Stderr {
    reported: usize,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    /// The thread flushes when it has caught up, so there is room for one more line.
    fn flush(&mut self) -> io::Result<()> {
        let dropped = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
        if dropped > self.reported {
            tracing::warn!(
                lines = dropped - self.reported,
                "dropped log lines, as standard error was not read"
            );
            self.reported = dropped;
        }
        Ok(())
    }
}
