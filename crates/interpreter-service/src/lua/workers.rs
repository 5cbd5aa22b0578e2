//! Runs each request in a sandbox on a thread of its own, once the queue gives it a worker.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{task, time};

use super::{
    Print, Sandbox, Script,
    queue::{Admission, Permit, Queue},
    sandbox::Failure,
};
use crate::{
    api::{answer::Answer, error::Error, request::Request},
    cli::LuaLimits,
    metrics::METRICS,
};

/// The longest wait for a worker. It leaves Karmada's client time to try again, perhaps at another replica.
const MAX_WAIT: Duration = Duration::from_secs(5);
/// How long past its time limit a script is given to stop by itself.
const OVERRUN: Duration = Duration::from_millis(250);

pub(super) struct Workers {
    queue: Arc<Queue>,
    /// Sandboxes to reuse. Under light load one sandbox does all the work, and the others are never made.
    idle: Mutex<Vec<Sandbox>>,
    limits: LuaLimits,
}

impl Workers {
    pub(super) fn new(workers: usize, backlog: usize, limits: LuaLimits) -> Self {
        Self { queue: Queue::new(workers, backlog), idle: Mutex::default(), limits }
    }

    pub(super) async fn answer(
        self: &Arc<Self>,
        scripts: Arc<[Script]>,
        request: Request<'_>,
    ) -> Result<Answer, Error> {
        let Request { operation, replicas, fixes, .. } = request;
        let running = self.wait_for_worker(scripts.first().map_or(0, |script| script.id)).await?;

        // Copied only now, so that a waiting request takes no more room than its body.
        let object = request.object.to_owned();
        let [observed, items] =
            [request.observed, request.aggregated_status].map(|json| json.map(ToOwned::to_owned));
        let (workers, name) = (self.clone(), scripts.first().map(|script| script.name.clone()));
        let work = task::spawn_blocking(move || {
            // A caller that hangs up does not free the worker.
            let _running = running;
            let (observed, aggregated_status) = (observed.as_deref(), items.as_deref());
            // The scripts have been chosen, so the kind is no longer needed.
            let request = Request {
                api_version: "",
                kind: "",
                operation,
                object: &object,
                observed,
                replicas,
                aggregated_status,
                fixes,
            };
            workers.run(&scripts, &request).map_err(|failure| Error::Script(failure.to_string()))
        });
        // Luau is stopped only at a call, a return or a loop. The caller does not wait for a script that has none.
        let Ok(done) = time::timeout(self.limits.time + OVERRUN, work).await else {
            return Err(Error::Script(
                Failure::Timeout(name.unwrap_or_default(), self.limits.time).to_string(),
            ));
        };
        done.unwrap_or_else(|error| Err(Error::Script(format!("the Lua worker failed: {error}"))))
    }

    async fn wait_for_worker(&self, script: u64) -> Result<Permit, Error> {
        let busy =
            |detail: &str| Error::Busy(format!("every Lua worker for this script is busy, and {detail}"));
        match self.queue.admit(script) {
            Admission::Now(permit) => Ok(permit),
            Admission::Refused => Err(busy("the backlog is full")),
            Admission::Later(turn) => match time::timeout(MAX_WAIT, turn).await {
                Ok(permit) => permit.map_err(|_| busy("the backlog is full")),
                Err(_) => Err(busy(&format!("none came free within {MAX_WAIT:?}"))),
            },
        }
    }

    fn run(&self, scripts: &[Script], request: &Request) -> Result<Answer, Failure> {
        let idle = self.idle.lock().pop();
        let mut sandbox = idle.map_or_else(|| Sandbox::new(self.limits, Print::Nowhere), Ok)?;
        let answer = sandbox.answer(scripts, request);
        if let Err(Failure::Timeout(customization, _)) = &answer {
            tracing::warn!(customization, operation = request.operation.name(), "a script ran out of time");
            METRICS.lua_timeouts.inc();
        }
        if sandbox.is_worth_keeping() {
            self.idle.lock().push(sandbox);
        }
        answer
    }
}
