//! Twice the rows that the service can take, for a long time.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use proofmill_flight::{Code, Limits};
use serde_json::{Value, json};

use super::{Line, Reply, quantile, with_service};
use crate::job::Session;
use crate::service::Desk;
use crate::{Error, Result};

const REQUEST_ROWS: usize = 512;
/// Requests take turns among these rows.
pub const ROWS: usize = 16 * REQUEST_ROWS;
/// The rate of answers is averaged over about so many seconds.
const MEMORY_SECONDS: f64 = 5.0;

/// Small enough that every store is full in the first tenth of ten minutes.
fn limits() -> Limits {
    Limits { request_rows: ROWS, batch_rows: ROWS, queue_rows: 4 * ROWS, retry_bytes: 2 << 20, ..Limits::default() }
}

/// Where the system tells it.
fn resident_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"))?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// The desk must give a row the same answer each time.
pub fn run(
    session: &Session,
    (mut desk, operation): (Box<dyn Desk>, &str),
    rows: &RecordBatch,
    seconds: usize,
) -> Result<Value> {
    let start = Instant::now();
    let expected = desk.answer(session, operation, rows)?;
    let first_rate = (ROWS / REQUEST_ROWS) as f64 / start.elapsed().as_secs_f64();

    let call = |mut line: Line| {
        let ((sender, replies), start) = (channel(), Instant::now());
        let (mut answers, mut refusals, mut wrong, mut memory) = (Vec::new(), Vec::new(), 0, Vec::new());
        // Requests a second that are answered. It is followed, so that the load stays twice that on a busy machine too.
        let (mut rate, mut counted, mut due) = (first_rate, 0, Duration::ZERO);
        while memory.len() < seconds || answers.len() + refusals.len() + wrong < line.sent as usize {
            session.monitor().check_stop()?;
            while memory.len() < seconds && due <= start.elapsed() {
                line.send(rows, (line.sent as usize * REQUEST_ROWS % ROWS, REQUEST_ROWS), &sender);
                due += Duration::from_secs_f64(0.5 / rate.max(1.0));
            }
            if memory.len() < seconds.min(start.elapsed().as_secs() as usize) {
                rate += ((answers.len() - counted) as f64 - rate) / MEMORY_SECONDS;
                counted = answers.len();
                memory.push(resident_mib());
            }
            match replies.recv_timeout(due.saturating_sub(start.elapsed()).max(Duration::from_millis(1))) {
                Ok(Reply { answer: Ok(answer), start, time }) if answer == expected.slice(start, REQUEST_ROWS) => {
                    answers.push(time)
                }
                Ok(Reply { answer: Err(status), time, .. }) if status.code() == Code::Unavailable => {
                    refusals.push(time)
                }
                Ok(_) => wrong += 1,
                Err(_) if start.elapsed().as_secs() as usize > seconds + 600 => {
                    return Err(Error::Internal("a request was neither answered nor refused".to_owned()));
                }
                Err(_) => {}
            }
        }
        Ok(json!({
            "offered": line.sent as usize * REQUEST_ROWS,
            "answered": answers.len() * REQUEST_ROWS,
            "refused": refusals.len() * REQUEST_ROWS,
            "wrong": wrong * REQUEST_ROWS,
            "answer_ms": quantile(&mut answers, 0.5),
            "refusal_ms": [quantile(&mut refusals, 0.5), quantile(&mut refusals, 0.99)],
            "resident_mib": memory,
        }))
    };
    let (mut figures, judged) = with_service(session, (desk, operation), limits(), &call)?;
    figures["judged"] = judged.into();
    Ok(figures)
}
