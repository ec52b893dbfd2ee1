//! Finds uses of memory that a GPU could run in either order.
//!
//! Here every operation is done by the time its call returns, which would hide a missing wait between two streams. So
//! streams, events and the host carry vector clocks, and each allocation remembers who used it and when.

use std::collections::BTreeMap;

use crate::{Fault, Handle};

/// For each stream, how many of its operations are known to be complete.
#[derive(Debug, Clone, Default)]
pub struct Clock(BTreeMap<Handle, u64>);

impl Clock {
    pub fn merge(&mut self, other: &Clock) {
        for (&stream, &time) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = time.max(*known);
        }
    }

    /// Starts the next operation of `stream`, whose clock this is.
    pub fn tick(&mut self, stream: Handle) -> Moment {
        *self.0.entry(stream).or_default() += 1;
        Moment { stream, clock: self.clone() }
    }

    fn covers(&self, other: &Clock) -> bool {
        other.0.iter().all(|(stream, time)| self.0.get(stream).is_some_and(|known| known >= time))
    }
}

/// An operation, with all that is certain to come before it.
#[derive(Debug, Clone)]
pub struct Moment {
    stream: Handle,
    clock: Clock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    /// Allocating and freeing count as writing.
    Write,
}

/// The latest uses of one allocation, in each stream.
#[derive(Debug, Default)]
pub struct History {
    reads: Clock,
    writes: Clock,
}

impl History {
    pub fn record(&mut self, what: Use, moment: &Moment) -> Result<(), Fault> {
        if !moment.clock.covers(&self.writes) || what == Use::Write && !moment.clock.covers(&self.reads) {
            return Err("a race: nothing orders this use of memory after one in another stream".to_owned());
        }
        let uses = if what == Use::Read { &mut self.reads } else { &mut self.writes };
        uses.merge(&Clock([(moment.stream, moment.clock.0[&moment.stream])].into()));
        Ok(())
    }
}
