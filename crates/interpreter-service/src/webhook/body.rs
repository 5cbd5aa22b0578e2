//! Reads request bodies, within limits on size, on time, and on the memory that all take together.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::protocol::Reply;
use crate::cli::HttpLimits;

/// How many bodies of the largest size may be in memory at once.
const LARGEST_AT_ONCE: usize = 4;
/// A reply may be this much larger than its request at no further charge.
const FREE_GROWTH_BYTES: usize = 16 << 10;

pub(super) struct Bodies {
    max_bytes: usize,
    timeout: Duration,
    /// A permit for each byte. They are taken as bytes arrive, so that announcing a body reserves nothing.
    budget: Arc<Semaphore>,
}

/// Bytes that count against the budget for as long as they live.
pub(super) struct BudgetedBytes {
    bytes: Vec<u8>,
    charge: Option<OwnedSemaphorePermit>,
}

impl BudgetedBytes {
    fn add(&mut self, charge: OwnedSemaphorePermit) {
        match &mut self.charge {
            Some(total) => total.merge(charge),
            None => self.charge = Some(charge),
        }
    }
}

impl AsRef<[u8]> for BudgetedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Bodies {
    pub(super) fn new(limits: &HttpLimits) -> Self {
        let max_bytes = limits.max_body_bytes as usize;
        let budget = Arc::new(Semaphore::new(max_bytes * LARGEST_AT_ONCE));
        Self { max_bytes, timeout: limits.read_timeout, budget }
    }

    /// Reads a whole body. The error is the refusal to send.
    pub(super) async fn read(&self, mut body: Incoming) -> Result<BudgetedBytes, Reply> {
        let Ok(read) = timeout(self.timeout, self.collect(&mut body)).await else {
            let message = format!("the body did not arrive within {:?} (--read-timeout)", self.timeout);
            return Err(Reply::refusal(StatusCode::REQUEST_TIMEOUT, &message));
        };
        read.inspect_err(|_| self.discard(body))
    }

    /// Passes a request's charge on to its reply, which stays in memory until the client takes it.
    /// A larger reply is charged more, up to what the largest request costs. The error is the refusal to send.
    pub(super) fn exchange(&self, request: BudgetedBytes, reply: Vec<u8>) -> Result<BudgetedBytes, Reply> {
        let growth = reply.len().min(self.max_bytes).saturating_sub(request.bytes.len());
        let mut charged = BudgetedBytes { bytes: reply, charge: request.charge };
        if growth > FREE_GROWTH_BYTES {
            charged.add(self.charge(growth)?);
        }
        Ok(charged)
    }

    /// Reads and drops a refused body: closing on a client that still sends would lose our refusal.
    pub(super) fn discard(&self, mut body: Incoming) {
        tokio::spawn(timeout(self.timeout, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }

    async fn collect(&self, body: &mut Incoming) -> Result<BudgetedBytes, Reply> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        self.check_size(announced)?;
        let mut read = BudgetedBytes { bytes: Vec::with_capacity(announced), charge: None };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|error| Reply::unreadable(&error))?.into_data() else { continue };
            self.check_size(read.bytes.len() + data.len())?;
            read.add(self.charge(data.len())?);
            read.bytes.extend_from_slice(&data);
        }
        Ok(read)
    }

    fn check_size(&self, bytes: usize) -> Result<(), Reply> {
        if bytes > self.max_bytes {
            let message = format!("the body is over {} bytes (--max-body-bytes)", self.max_bytes);
            return Err(Reply::refusal(StatusCode::PAYLOAD_TOO_LARGE, &message));
        }
        Ok(())
    }

    fn charge(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Reply> {
        let charge =
            Arc::clone(&self.budget).try_acquire_many_owned(u32::try_from(bytes).unwrap_or(u32::MAX));
        charge.map_err(|_| Reply::refusal(StatusCode::SERVICE_UNAVAILABLE, "too many large requests at once"))
    }
}
