//! A proof's two serial hashes, on a thread of their own while the rest is checked.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, OnceLock};
use std::thread;

use num_bigint::BigUint;

use super::oracle::{Oracle, Piece, Prg};
use crate::{Error, Result};

/// A value that another thread will send.
pub struct Awaited<T>(Mutex<Receiver<T>>, OnceLock<Option<T>>);

impl<T> Awaited<T> {
    pub fn wait(&self) -> Result<&T> {
        let value = self.1.get_or_init(|| self.0.lock().ok()?.recv().ok());
        value.as_ref().ok_or_else(|| Error::Internal("a transcript was not hashed".to_owned()))
    }
}

/// Calls `check` at once, with the stream of e and with v.
pub fn while_hashing<T>(
    oracle: &Oracle,
    (statement, commitment): (Vec<Piece>, Vec<Piece>),
    check: impl FnOnce(&Awaited<Prg>, &Awaited<BigUint>) -> Result<T>,
) -> Result<T> {
    let ((send_vector, vector), (send_challenge, challenge)) = (channel(), channel());
    thread::scope(|scope| {
        let hashing = scope.spawn(move || {
            let batching = oracle.batching(statement)?;
            // A check that has already failed takes no more news.
            if send_vector.send(batching.vector.clone()).is_ok() {
                send_challenge.send(oracle.challenge(&batching, commitment)?).ok();
            }
            Ok(())
        });
        let checked = check(&Awaited(vector.into(), OnceLock::new()), &Awaited(challenge.into(), OnceLock::new()));
        hashing.join().unwrap_or_else(|panic| Err(Error::panicked(panic))).and(checked)
    })
}
