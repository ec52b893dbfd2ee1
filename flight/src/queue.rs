//! The work that has been accepted, in the order of its arrival, and when a batch of it starts.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use tokio::sync::oneshot;
use tonic::Status;

use crate::metrics::Share;
use crate::{Handler, Limits, Name, lock};

/// No more requests join a batch of this size. With the largest request it stays within Arrow's 32-bit offsets.
const BATCH_BYTES: usize = 128 << 20;
/// While requests keep coming, a batch waits for the next, but in all only so many times as long as for one.
const GAPS: u32 = 5;

pub struct Order {
    pub name: Name,
    pub rows: RecordBatch,
    pub bytes: usize,
    pub arrived: Instant,
    /// Its part of the queue's rows.
    pub place: Share,
    pub reply: oneshot::Sender<Result<RecordBatch, Status>>,
}

type Errand = Box<dyn FnOnce(&mut dyn Handler) + Send>;

pub enum Work<Rows> {
    Rows(Rows),
    Errand(Errand),
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Work<Order>>,
    closed: bool,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    /// What is accepted here is done and answered, even if the queue is closed the next moment.
    pub fn push(&self, work: Work<Order>) -> Result<(), Status> {
        let mut state = lock(&self.state);
        if state.closed {
            return Err(Status::unavailable("the service is draining: nothing was done"));
        }
        state.waiting.push_back(work);
        self.changed.notify_one();
        Ok(())
    }

    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.changed.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    /// The oldest work, with the later orders for the same operation. Nothing, once the queue is closed and empty.
    pub fn take(&self, limits: &Limits) -> Option<Work<Vec<Order>>> {
        let (mut state, gap) = (lock(&self.state), Duration::from_millis(limits.batch_milliseconds as u64));
        loop {
            let pause = match state.waiting.front() {
                None if state.closed => return None,
                None => Duration::from_secs(3600),
                Some(Work::Errand(_)) => break,
                Some(Work::Rows(first)) => {
                    let (_, latest, is_full) = state.companions(first, limits);
                    let start = (latest + gap).min(first.arrived + GAPS * gap);
                    let rest = start.saturating_duration_since(Instant::now());
                    if rest.is_zero() || state.closed || is_full {
                        break;
                    }
                    rest
                }
            };
            state = self.changed.wait_timeout(state, pause).expect("nothing panics under the lock").0;
        }
        let places = match state.waiting.front()? {
            Work::Rows(first) => state.companions(first, limits).0,
            Work::Errand(_) => vec![0],
        };
        let mut orders = Vec::with_capacity(places.len());
        for (taken, place) in places.into_iter().enumerate() {
            match state.waiting.remove(place - taken)? {
                Work::Rows(order) => orders.push(order),
                Work::Errand(errand) => return Some(Work::Errand(errand)),
            }
        }
        Some(Work::Rows(orders))
    }
}

impl State {
    /// The places of the orders that make the next batch, when the last came, and whether the batch is full. None
    /// overtakes an errand.
    fn companions(&self, first: &Order, limits: &Limits) -> (Vec<usize>, Instant, bool) {
        let (mut places, mut rows, mut bytes, mut latest) = (Vec::new(), 0, 0, first.arrived);
        for (place, work) in self.waiting.iter().enumerate() {
            let Work::Rows(order) = work else { return (places, latest, true) };
            if order.name == first.name {
                places.push(place);
                (rows, bytes, latest) = (rows + order.rows.num_rows(), bytes + order.bytes, order.arrived);
            }
            if rows >= limits.batch_rows || bytes >= BATCH_BYTES {
                return (places, latest, true);
            }
        }
        (places, latest, false)
    }
}
