//! Measurements of the service, by a caller in the same process that reaches it over loopback.

mod loads;
mod overload;

use std::net::Ipv4Addr;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use loads::{Load, Work};
use proofmill_flight::{Caller, Handler, Limits, Name, Operation, Service, Settings, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Desk;
use super::config::new_token;
use super::office::Office;
use crate::benchmark::Lap;
use crate::job::Session;
use crate::{Error, Result};

const MOST_ROWS: usize = 1 << 22;
/// Each of so many callers sends so many rows at a time.
const CALLERS: usize = 1000;
const REQUEST_ROWS: usize = 128;
const LONE_REQUESTS: usize = 50;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    load: Load,
    /// Rows, or for an overload seconds.
    count: usize,
    overload: bool,
}

/// Counts the rows that are answered.
struct Counted<'s>(Office<'s>, usize);

impl Handler for Counted<'_> {
    fn operation(&self, name: &Name) -> std::result::Result<Operation, Status> {
        self.0.operation(name)
    }

    fn answer(&mut self, name: &Name, rows: &RecordBatch) -> std::result::Result<RecordBatch, Status> {
        self.0.answer(name, rows).inspect(|answers| self.1 += answers.num_rows())
    }

    fn act(&mut self, action: &str, body: &[u8]) -> std::result::Result<Vec<u8>, Status> {
        self.0.act(action, body)
    }
}

struct Reply {
    /// The request's first row.
    start: usize,
    answer: std::result::Result<RecordBatch, Status>,
    time: Duration,
}

struct Line {
    caller: Caller,
    name: Name,
    sent: u64,
}

impl Line {
    fn send(&mut self, rows: &RecordBatch, (start, most): (usize, usize), replies: &Sender<Reply>) {
        let (rows, replies, now) =
            (rows.slice(start, most.min(rows.num_rows() - start)), replies.clone(), Instant::now());
        let done = move |answer| drop(replies.send(Reply { start, answer, time: now.elapsed() }));
        self.sent += 1;
        self.caller.send(&self.name, self.sent, rows, Box::new(done));
    }

    /// Sends all the rows, with so many requests under way. Returns how many were rejected, and each request's time.
    fn work_through(&mut self, rows: &RecordBatch, each: usize, callers: usize) -> Result<(usize, Vec<Duration>)> {
        let (mut starts, (sender, replies)) = ((0..rows.num_rows()).step_by(each), channel());
        let (requests, mut rejections, mut times) = (starts.len(), 0, Vec::new());
        starts.by_ref().take(callers).for_each(|start| self.send(rows, (start, each), &sender));
        for Reply { answer, time, .. } in replies.iter().take(requests) {
            rejections += rejected(&answer.map_err(|status| Error::Internal(status.message().to_owned()))?);
            times.push(time);
            starts.next().into_iter().for_each(|start| self.send(rows, (start, each), &sender));
        }
        Ok((rejections, times))
    }
}

fn rejected(answers: &RecordBatch) -> usize {
    answers["accepted"].as_boolean().false_count()
}

/// The time below which this share of them lie, in milliseconds.
fn quantile(times: &mut [Duration], share: f64) -> Option<f64> {
    times.sort_unstable();
    times.get((share * times.len().saturating_sub(1) as f64).round() as usize).map(|time| 1e3 * time.as_secs_f64())
}

/// What `call` makes of a service with this desk, and the rows that the desk has answered.
fn with_service(
    session: &Session,
    (desk, operation): (Box<dyn Desk>, &str),
    limits: Limits,
    call: &(dyn Fn(Line) -> Result<Value> + Sync),
) -> Result<(Value, usize)> {
    let (token, unable) = (new_token(), |error| Error::Usage(format!("cannot use the loopback interface: {error}")));
    let settings = Settings::new((Ipv4Addr::LOCALHOST, 0).into(), &token, None, limits).map_err(Error::Usage)?;
    let service = Service::listen(settings).map_err(unable)?;
    let caller = Caller::connect(service.address(), &token).map_err(unable)?;
    let name = Name { desk: "desk".to_owned(), operation: operation.to_owned() };
    let mut office = Counted(Office::new(session, [(name.desk.clone(), desk)].into()), 0);
    std::thread::scope(|scope| {
        let calling = scope.spawn(|| call(Line { caller, name, sent: 0 }));
        service.run(&mut office, &|| calling.is_finished());
        Ok((calling.join().map_err(Error::panicked)??, office.1))
    })
}

impl Trial {
    pub fn run(self, session: &Session) -> Result<Value> {
        let Self { load, count, overload } = self;
        if !(1..=MOST_ROWS).contains(&count) {
            return Err(Error::Usage(format!("this benchmark takes a count from 1 to {MOST_ROWS}")));
        }
        let folder = tempfile::tempdir().map_err(Error::Scratch)?;
        if overload {
            let Work { desk, operation, batches } = load.prepare(folder.path(), session, &[overload::ROWS])?;
            return overload::run(session, (desk, operation), &batches[0], count);
        }
        let sizes = [count, count, count, count.min(1024), count.min(LONE_REQUESTS)];
        let Work { mut desk, operation, batches } = load.prepare(folder.path(), session, &sizes)?;
        let [spoilt, clean, direct, warm, lone] = batches.try_into().expect("there is a batch of each size");
        desk.answer(session, operation, &warm)?;
        let (answers, in_process) = Lap::of(|| desk.answer(session, operation, &direct))?;

        let (figures, _) = with_service(session, (desk, operation), Limits::default(), &|mut line| {
            let (alone, mut times) = line.work_through(&lone, 1, 1)?;
            let ((none, _), served) = Lap::of(|| line.work_through(&clean, REQUEST_ROWS, CALLERS))?;
            let ((faults, _), with_faults) = Lap::of(|| line.work_through(&spoilt, REQUEST_ROWS, CALLERS))?;
            Ok(json!({
                "in_process": in_process,
                "served": served,
                "with_faults": with_faults,
                "lone_ms": [quantile(&mut times, 0.5), quantile(&mut times, 1.0)],
                "right": rejected(&answers) + alone + none == 0 && faults == count / 100,
            }))
        })?;
        Ok(figures)
    }
}
