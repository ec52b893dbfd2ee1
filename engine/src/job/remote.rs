//! The executor for other machines. It hands out shards and takes back replies; a scheduler outside moves the bytes.
//!
//! The scheduler may send a shard to any number of workers. Only the first reply counts.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proofmill_formats::source::{Member, Origin};
use serde::{Deserialize, Serialize};

use super::{Done, Executor, Machine, Merge, Plan, Seal, Task, shards};
use crate::{Error, ErrorKind, Result};

/// Shards that are cut before the scheduler asks for them.
const READY: usize = 2;
const STOP_POLL: Duration = Duration::from_millis(50);

/// A shard on its way to a worker.
pub struct Parcel {
    /// Unique within the job.
    pub id: u64,
    /// Like the task, the same for all shards of a stage.
    pub stage: u64,
    pub task: Arc<Vec<u8>>,
    members: Vec<Member>,
    seal: Arc<Seal>,
}

impl Parcel {
    /// The shard for a worker that may see the same storage: where each member is, and what identifies its file.
    pub fn by_reference(&self) -> Result<Vec<u8>> {
        self.encode(self.members.iter().map(|member| Ok((member.clone(), member.origin()?))))
    }

    /// The shard with its members' bytes.
    pub fn by_value(&self) -> Result<Vec<u8>> {
        self.encode(self.members.iter().map(|member| Ok((member.in_memory()?, None))))
    }

    fn encode(&self, members: impl Iterator<Item = Result<(Member, Option<Origin>)>>) -> Result<Vec<u8>> {
        self.seal.close(postcard::to_vec(&members.collect::<Result<Vec<_>>>()?)?)
    }

    /// The bytes of content that [`Parcel::by_reference`] holds: a tar's members have no place that a worker could read.
    pub fn resident_bytes(&self) -> u64 {
        self.members.iter().map(Member::resident_bytes).sum()
    }

    pub fn name(&self) -> String {
        match &self.members[..] {
            [first, ..] if first.path.is_empty() => format!("shard {}", self.id),
            [only] => format!("shard {} ({})", self.id, only.path),
            [first, .., last] => {
                format!("shard {} ({} items, {} to {})", self.id, self.members.len(), first.path, last.path)
            }
            [] => format!("shard {}", self.id),
        }
    }
}

/// A worker's answer: the shard in one or more parts, or an error that another worker would meet too.
#[derive(Serialize, Deserialize)]
struct Reply(std::result::Result<Vec<Done>, (ErrorKind, String)>);

enum Event {
    Taken,
    Finished { id: u64, node: String, reply: Vec<u8> },
    Abandoned { id: u64, reason: String },
}

/// The scheduler's end of a [`Remote`].
pub struct Queue {
    parcels: Mutex<Receiver<Parcel>>,
    events: Sender<Event>,
}

impl Queue {
    /// The next shard, or nothing if none is ready in time or the job has ended.
    pub fn take(&self, timeout: Duration) -> Option<Parcel> {
        let parcel = self.parcels.lock().ok()?.recv_timeout(timeout).ok()?;
        self.tell(Event::Taken);
        Some(parcel)
    }

    /// Hands in what [`Outpost::run`] returned on `node`.
    pub fn finish(&self, id: u64, node: String, reply: Vec<u8>) {
        self.tell(Event::Finished { id, node, reply });
    }

    /// Gives a shard up. The stage runs to its end, and the job's verdict is then at best incomplete.
    pub fn abandon(&self, id: u64, reason: String) {
        self.tell(Event::Abandoned { id, reason });
    }

    fn tell(&self, event: Event) {
        // A job that has ended needs no news.
        self.events.send(event).ok();
    }
}

pub struct Remote {
    parcels: Sender<Parcel>,
    events: Mutex<Receiver<Event>>,
    next_id: AtomicU64,
    stop: Arc<AtomicBool>,
    seal: Arc<Seal>,
}

impl Remote {
    /// Stages with secrets are refused unless the seal has a key.
    pub fn new(stop: Arc<AtomicBool>, seal: Seal) -> (Self, Queue) {
        let ((parcels, taken), (told, events)) = (channel(), channel());
        let remote =
            Self { parcels, events: Mutex::new(events), next_id: AtomicU64::new(1), stop, seal: Arc::new(seal) };
        (remote, Queue { parcels: Mutex::new(taken), events: told })
    }
}

impl Executor for Remote {
    fn execute(&self, task: &Task, shard_bytes: u64, plan: &mut Plan, merge: &mut Merge) -> Result<()> {
        if task.is_secret() && !self.seal.has_key() {
            return Err(Error::Internal("a stage with secrets was about to leave this process unsealed".to_owned()));
        }
        let events = self.events.lock().expect("nothing panics under the lock");
        let (task, mut shards) = (Arc::new(self.seal.close(task.encoding().to_vec())?), shards(plan, shard_bytes));
        let stage = self.next_id.load(Relaxed);
        // The name of each shard that is out, and its members' paths.
        let mut out: HashMap<u64, (String, Vec<String>)> = HashMap::new();
        let (mut ready, mut planning, mut lost) = (0, true, Vec::new());
        while planning || !out.is_empty() {
            if self.stop.load(Relaxed) {
                return Err(proofmill_kernels::Error::Interrupted.into());
            }
            let may_plan = planning && ready < READY;
            match events.recv_timeout(if may_plan { Duration::ZERO } else { STOP_POLL }) {
                // It may be a shard of an earlier stage that failed.
                Ok(Event::Taken) => ready = usize::saturating_sub(ready, 1),
                Ok(Event::Abandoned { id, reason }) => {
                    lost.extend(out.remove(&id).map(|(name, _)| format!("{name}: {reason}")))
                }
                Ok(Event::Finished { id, node, reply }) => {
                    let Some((name, paths)) = out.remove(&id) else { continue };
                    let parts = postcard::from_bytes::<Reply>(&self.seal.open(&reply)?)?.0;
                    let parts = parts
                        .map_err(|(kind, message)| Error::Remote { kind, message: format!("{node}: {message}") })?;
                    if !parts.iter().flat_map(|done| &done.members).map(|member| &member.path).eq(&paths) {
                        return Err(Error::Internal(format!("{node} answered for other items than those of {name}")));
                    }
                    parts.into_iter().try_for_each(|done| merge(Done { node: Some(node.clone()), ..done }))?;
                }
                Err(_) if may_plan => match shards.next().transpose()? {
                    Some(members) => {
                        let parcel = Parcel {
                            id: self.next_id.fetch_add(1, Relaxed),
                            stage,
                            task: Arc::clone(&task),
                            members,
                            seal: Arc::clone(&self.seal),
                        };
                        out.insert(parcel.id, (parcel.name(), parcel.members.iter().map(|m| m.path.clone()).collect()));
                        self.parcels.send(parcel).map_err(|_| Error::Internal("the scheduler has gone".to_owned()))?;
                        ready += 1;
                    }
                    None => planning = false,
                },
                Err(_) => {}
            }
        }
        if lost.is_empty() { Ok(()) } else { Err(Error::Lost(lost)) }
    }
}

/// A machine that runs the shards of a job elsewhere.
pub struct Outpost {
    machine: Machine,
    /// The last task, which the next shard probably has too.
    task: Mutex<Option<Arc<Task<'static>>>>,
    turn: AtomicUsize,
    seal: Seal,
}

impl Outpost {
    pub fn new(machine: Machine, seal: Seal) -> Self {
        Self { machine, task: Mutex::default(), turn: AtomicUsize::new(0), seal }
    }

    /// How many shards it should be running at once.
    pub fn slots(&self) -> usize {
        self.machine.slots()
    }

    /// The reply for [`Queue::finish`], or nothing if the shard refers to files that this machine does not have. A
    /// file of the same name will not do: it must be the very file that the job listed.
    pub fn run(&self, task: &[u8], shard: &[u8]) -> Result<Option<Vec<u8>>> {
        let members: Vec<(Member, Option<Origin>)> = postcard::from_bytes(&self.seal.open(shard)?)?;
        if !members.iter().all(|(member, origin)| member.origin().is_ok_and(|here| here == *origin)) {
            return Ok(None);
        }
        let members: Vec<Member> = members.into_iter().map(|(member, _)| member).collect();
        let parts = self.machine.run(&*self.task(&self.seal.open(task)?)?, &members, self.turn.fetch_add(1, Relaxed));
        self.seal.close(postcard::to_vec(&Reply(parts.map_err(|error| (error.kind(), error.to_string()))))?).map(Some)
    }

    fn task(&self, encoding: &[u8]) -> Result<Arc<Task<'static>>> {
        let mut last = self.task.lock().expect("nothing panics under the lock");
        match &*last {
            Some(task) if task.encoding() == encoding => Ok(Arc::clone(task)),
            _ => Ok(Arc::clone(last.insert(Arc::new(Task::decode(encoding)?)))),
        }
    }
}
