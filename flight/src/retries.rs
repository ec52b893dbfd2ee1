//! A request that comes again under its id gets its first answer, and waits for it if that is still to come.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_flight::FlightData;
use aws_lc_rs::digest::{Context, SHA256};
use futures::FutureExt;
use futures::future::{self, BoxFuture};
use tonic::Status;
use tonic::metadata::MetadataMap;

use crate::gate::Pass;
use crate::metrics::Share;
use crate::service::Shared;
use crate::{REQUEST_ID, lock};

const ID_BYTES: usize = 128;
/// About what keeping a message costs besides its bytes.
const OVERHEAD: usize = 512;
/// No answer is kept that takes more of the room than one part in so many: it would push out everyone's.
const LARGEST_PART: usize = 4;

pub type Outcome = Result<Vec<FlightData>, Status>;
type Promise = future::Shared<BoxFuture<'static, Outcome>>;

pub fn size(messages: &[FlightData]) -> usize {
    messages.iter().map(|data| OVERHEAD + data.data_header.len() + data.data_body.len()).sum()
}

/// A request's id, if it has one, and the hash of what it asks.
pub struct Identity(Option<(Vec<u8>, Context)>);

impl Identity {
    pub fn of(headers: &MetadataMap, method: &str) -> Result<Self, Status> {
        let id = headers.get(REQUEST_ID).map(|id| id.as_bytes().to_vec());
        if id.as_ref().is_some_and(|id| !(1..=ID_BYTES).contains(&id.len())) {
            return Err(Status::invalid_argument(format!("a {REQUEST_ID} has from 1 to {ID_BYTES} bytes")));
        }
        let mut identity = Self(id.map(|id| (id, Context::new(&SHA256))));
        identity.add(&[method.as_bytes()]);
        Ok(identity)
    }

    pub fn add(&mut self, parts: &[&[u8]]) {
        if let Some((_, hash)) = &mut self.0 {
            for part in parts {
                hash.update(&(part.len() as u64).to_le_bytes());
                hash.update(part);
            }
        }
    }
}

#[derive(Default)]
pub struct Retries {
    /// By id, with the request's hash.
    known: HashMap<Vec<u8>, (Vec<u8>, Promise)>,
    /// Those that have been answered, the oldest first.
    kept: VecDeque<(Vec<u8>, Instant, Share)>,
}

impl Retries {
    pub fn forget_old(&mut self, shared: &Shared) {
        let (limits, bytes) = (&shared.limits, &shared.metrics.retry_bytes);
        while let Some((id, answered, _)) = self.kept.front()
            && (bytes.get() as usize > limits.retry_bytes
                || answered.elapsed() > Duration::from_secs(limits.retry_seconds as u64))
        {
            self.known.remove(id);
            self.kept.pop_front();
        }
    }
}

/// The outcome of the work that `start` puts in the queue, unless this request has been seen. The work goes on if its
/// caller leaves. A failure changed nothing, so it is not kept.
pub fn once(
    shared: &Arc<Shared>,
    (Identity(identity), pass): (Identity, Arc<Pass>),
    start: impl FnOnce() -> Result<BoxFuture<'static, Outcome>, Status>,
) -> Result<Promise, Status> {
    let identity = identity.map(|(id, hash)| (id, hash.finish().as_ref().to_vec()));
    let mut retries = lock(&shared.retries);
    if let Some((id, hash)) = &identity
        && let Some((first, promise)) = retries.known.get(id)
    {
        if first != hash {
            return Err(Status::already_exists(format!("this {REQUEST_ID} was used for another request")));
        }
        shared.metrics.retries.inc();
        return Ok(promise.clone());
    }
    let (work, shared, id) = (start()?, Arc::clone(shared), identity.as_ref().map(|(id, _)| id.clone()));
    let task = tokio::spawn(async move {
        let outcome = work.await;
        drop(pass);
        if let Some(id) = id {
            let (mut retries, most) = (lock(&shared.retries), shared.limits.retry_bytes / LARGEST_PART);
            let bytes = outcome.as_deref().ok().map(size).filter(|&bytes| bytes <= most);
            match bytes.and_then(|bytes| Share::of(&shared.metrics.retry_bytes, bytes, usize::MAX)) {
                Some(share) => retries.kept.push_back((id, Instant::now(), share)),
                None => drop(retries.known.remove(&id)),
            }
            retries.forget_old(&shared);
        }
        outcome
    });
    let promise = task.map(|joined| joined.map_err(|error| Status::internal(error.to_string()))?).boxed().shared();
    retries.known.extend(identity.map(|(id, hash)| (id, (hash, promise.clone()))));
    Ok(promise)
}
