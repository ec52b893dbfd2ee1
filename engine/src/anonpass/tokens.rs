//! The rule that gives a credential one seat in each epoch.

use super::Refusal;
use super::message::{Header, Kind, Point};
use crate::Result;

/// The tokens that are spent in each epoch that has not ended.
pub trait Spent {
    fn has(&mut self, epoch: u64, token: &Point) -> Result<bool>;
    fn add(&mut self, epoch: u64, token: &Point) -> Result<()>;
}

/// Spends all the new tokens of a message whose proof holds, or none. A re-up's first token must be spent already.
pub fn spend(spent: &mut dyn Spent, header: Header, tokens: &[Point]) -> Result<Option<Refusal>> {
    let live = usize::from(header.kind == Kind::Reup);
    if live > 0 && !spent.has(header.epoch, &tokens[0])? {
        return Ok(Some(Refusal::Absent));
    }
    let mut new = (header.epoch..).zip(tokens).skip(live);
    for (epoch, token) in new.clone() {
        if spent.has(epoch, token)? {
            return Ok(Some(Refusal::Spent));
        }
    }
    new.try_for_each(|(epoch, token)| spent.add(epoch, token)).map(|()| None)
}
