//! Reads request bodies, within limits on size, on time, and on the memory that all take together.

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// A reply may be this much larger than its request at no further charge.
const FREE_GROWTH_BYTES: usize = 16 << 10;

/// What request bodies may take.
#[derive(Clone, Copy, Debug)]
pub struct BodyLimits {
    /// Of one body.
    pub max_bytes: usize,
    /// Of all bodies together. A limit on their number would have to assume the largest size for each.
    pub total_bytes: usize,
    /// So much of each body is outside the total, so that large ones cannot crowd out small ones.
    pub free_bytes: usize,
    /// For one body to arrive.
    pub timeout: Duration,
}

/// Why a body was refused.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BodyError {
    #[error("the body is over {0} bytes")]
    TooLarge(usize),
    #[error("the body did not arrive within {0:?}")]
    Slow(Duration),
    #[error("too many large requests at once")]
    Busy,
    #[error("cannot read the request: {0}")]
    Broken(String),
}

impl BodyError {
    /// The status to refuse with.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Slow(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

/// The bodies of one service. Its clones share their budget.
#[derive(Clone)]
pub struct Bodies {
    limits: BodyLimits,
    /// A permit for each byte that is allocated.
    budget: Arc<Semaphore>,
}

/// Bytes that count against the budget for as long as they live.
#[derive(Default)]
pub struct BudgetedBytes {
    bytes: Vec<u8>,
    charge: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for BudgetedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Bodies {
    /// A budget that nothing has been taken from.
    pub fn new(limits: BodyLimits) -> Self {
        Self { limits, budget: Arc::new(Semaphore::new(limits.total_bytes)) }
    }

    /// Reads a whole body.
    pub async fn read<B>(&self, mut body: B) -> Result<BudgetedBytes, BodyError>
    where
        B: Body<Data = Bytes, Error: Display> + Send + Unpin + 'static,
    {
        let read = timeout(self.limits.timeout, self.collect(&mut body)).await;
        read.map_err(|_| BodyError::Slow(self.limits.timeout))?.inspect_err(|_| self.discard(body))
    }

    /// Passes a request's charge on to its reply, which stays in memory until the client takes it.
    /// A larger reply is charged more, up to what the largest request costs.
    pub fn exchange(&self, request: BudgetedBytes, reply: Vec<u8>) -> Result<BudgetedBytes, BodyError> {
        let cost = reply.len().min(self.limits.max_bytes);
        let mut reply = BudgetedBytes { bytes: reply, charge: request.charge };
        if cost > request.bytes.len() + FREE_GROWTH_BYTES {
            self.charge(&mut reply, cost)?;
        }
        Ok(reply)
    }

    /// Reads and drops a refused body: closing on a client that still sends would lose our refusal.
    pub fn discard(&self, mut body: impl Body + Send + Unpin + 'static) {
        let drain = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
        tokio::spawn(timeout(self.limits.timeout, drain));
    }

    /// Fails if a body of this size is too large.
    pub(crate) fn check_size(&self, bytes: u64) -> Result<(), BodyError> {
        let max_bytes = self.limits.max_bytes;
        if bytes > max_bytes as u64 { Err(BodyError::TooLarge(max_bytes)) } else { Ok(()) }
    }

    async fn collect<B>(&self, body: &mut B) -> Result<BudgetedBytes, BodyError>
    where
        B: Body<Data = Bytes, Error: Display> + Unpin,
    {
        let announced = body.size_hint();
        self.check_size(announced.lower())?;
        let most = announced.exact().and_then(|bytes| bytes.try_into().ok()).unwrap_or(self.limits.max_bytes);
        let mut read = BudgetedBytes::default();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| BodyError::Broken(error.to_string()))?;
            let Ok(data) = frame.into_data() else { continue };
            let length = read.bytes.len() + data.len();
            self.check_size(length as u64)?;
            // The buffer grows as bytes arrive, so that announcing a body takes no memory.
            if length > read.bytes.capacity() {
                let capacity = (2 * read.bytes.capacity()).min(most).max(length);
                self.charge(&mut read, capacity)?;
                read.bytes.reserve_exact(capacity - read.bytes.len());
            }
            read.bytes.extend_from_slice(&data);
        }
        Ok(read)
    }

    /// Raises the charge of `held` to what `bytes` cost.
    fn charge(&self, held: &mut BudgetedBytes, bytes: usize) -> Result<(), BodyError> {
        let paid = held.charge.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let due = u32::try_from(bytes.saturating_sub(self.limits.free_bytes + paid)).unwrap_or(u32::MAX);
        let more = Arc::clone(&self.budget).try_acquire_many_owned(due).map_err(|_| BodyError::Busy)?;
        match &mut held.charge {
            Some(charge) => charge.merge(more),
            None => held.charge = Some(more),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn all_that_is_allocated_is_charged_and_comes_back() {
        let limits =
            BodyLimits { max_bytes: 1000, total_bytes: 1500, free_bytes: 0, timeout: Duration::from_mins(1) };
        let bodies = Bodies::new(limits);
        let of_pieces = |count| {
            axum::body::Body::from_stream(stream::iter(vec![Ok::<_, Infallible>(vec![b'x'; 100]); count]))
        };
        for (pieces, capacity) in [(1, 100), (3, 400), (9, 1000)] {
            let read = bodies.read(of_pieces(pieces)).await.unwrap();
            assert_eq!((read.bytes.len(), read.bytes.capacity()), (pieces * 100, capacity));
            assert_eq!(bodies.budget.available_permits(), 1500 - capacity);
        }
        let _held = bodies.read(of_pieces(10)).await.unwrap();
        assert!(matches!(bodies.read(of_pieces(6)).await, Err(BodyError::Busy)));
        assert_eq!(bodies.budget.available_permits(), 500);
    }
}
