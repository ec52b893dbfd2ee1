//! Measurements of the constant-time kernels: their speed, and whether their time depends on a secret.

mod leaks;
mod speed;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::Session;
use crate::request::to_value;
use crate::{Error, Result, groups};

const MOST_COUNT: usize = 1 << 24;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    group: String,
    /// The rows, or the most measurements.
    count: usize,
    /// If given, each kernel is searched for a leak for at most so long. Otherwise it is timed.
    leak_seconds: Option<f64>,
}

impl Order {
    /// NIST curves are uncompressed, as inside a shuffle.
    pub fn run(self, session: &Session) -> Result<Value> {
        if !(1..=MOST_COUNT).contains(&self.count) {
            return Err(Error::Usage(format!("this benchmark takes a count from 1 to {MOST_COUNT}")));
        }
        let group = groups::named(&self.group)?.uncompressed();
        let figures = match self.leak_seconds {
            Some(seconds) => to_value(leaks::search(session, &group, self.count, seconds)?),
            None => to_value(speed::measure(session, &group, self.count)?),
        }?;
        Ok(json!({ "figures": figures, "warnings": session.work().warnings }))
    }
}
