//! The executor for one machine.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Executor, Machine, Merge, Plan, Task, shards};
use crate::Result;

/// The members of all running shards together. A shard needs about three times its members' size.
const BYTES_IN_FLIGHT: u64 = 256 << 20;

/// Runs a few shards at once, each on all of the machine's threads. So memory does not grow with the number of cores,
/// a single shard still uses them all, and the host parses one shard while a GPU works on another.
pub struct Local {
    machine: Machine,
}

impl Local {
    pub fn new(machine: Machine) -> Self {
        Self { machine }
    }
}

impl Executor for Local {
    fn machine(&self) -> Option<&Machine> {
        Some(&self.machine)
    }

    fn execute(&self, task: &Task, shard_bytes: u64, plan: &mut Plan, merge: &mut Merge) -> Result<()> {
        let plan = &mut plan.fuse();
        // The slots grow if the machine takes up its GPUs meanwhile.
        loop {
            let slots = self.machine.slots();
            self.execute_on(slots, task, shard_bytes, plan, merge)?;
            if self.machine.slots() == slots {
                return Ok(());
            }
        }
    }
}

impl Local {
    /// Until the plan ends, or the machine has another number of slots.
    fn execute_on(
        &self,
        slots: usize,
        task: &Task,
        shard_bytes: u64,
        plan: &mut Plan,
        merge: &mut Merge,
    ) -> Result<()> {
        let shard_bytes = shard_bytes.min(BYTES_IN_FLIGHT / slots as u64);
        // An error ends the merge and drops its receiver. The slots then end after their shard, and then the planner.
        thread::scope(|scope| {
            let (planned, queue) = sync_channel(0);
            let (finished, results) = sync_channel(0);
            scope.spawn(move || {
                shards(plan, shard_bytes)
                    .try_for_each(|shard| planned.send(shard).ok().filter(|()| self.machine.slots() == slots))
            });
            let queue = Arc::new(Mutex::new(queue));
            for slot in 0..slots {
                let (queue, finished) = (Arc::clone(&queue), finished.clone());
                scope.spawn(move || {
                    let next = || queue.lock().ok()?.recv().ok();
                    std::iter::from_fn(next).try_for_each(|shard| {
                        finished.send(shard.and_then(|members| self.machine.run(task, &members, slot))).ok()
                    })
                });
            }
            drop((queue, finished));
            results.into_iter().try_for_each(|parts| parts?.into_iter().try_for_each(&mut *merge))
        })
    }
}
