//! The verdict on each message's proof, from the public key alone, on any executor.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::message::Claim;
use super::{PublicKey, Refusal, alone, blame, group};
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::statement::Method;

/// So many messages cost less one at a time than a batch costs on no rows.
const FEW_ROWS: usize = 8;
/// Of messages. A larger batch would gain little from wider windows.
pub const SHARD_BYTES: u64 = 16 << 20;

/// What a login or a re-up must fit.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Policy {
    pub epoch: u64,
    pub max_epochs: u8,
}

/// A message, and its binding or its account.
pub type Row<'a> = (&'a [u8], &'a [u8]);

/// Why each is refused, if it is. A batch only clears messages, and all others are judged alone.
pub fn on_worker(
    worker: &Worker,
    key: &PublicKey,
    claims: &[std::result::Result<Claim, Refusal>],
) -> Result<Vec<Option<Refusal>>> {
    let (places, candidates): (Vec<usize>, Vec<&Claim>) =
        claims.iter().enumerate().filter_map(|(place, claim)| Some((place, claim.as_ref().ok()?))).unzip();
    let (kernels, method, mut is_cleared) = (worker.kernels(&group())?, worker.method(), vec![false; claims.len()]);
    let cleared = if method == Method::Batched { blame::cleared(&kernels, key, &candidates)? } else { None };
    cleared.iter().flatten().for_each(|&row| is_cleared[places[row]] = true);
    let refusal = |(claim, &is_cleared): (&std::result::Result<Claim, Refusal>, &bool)| match claim {
        Err(refusal) => Ok(Some(*refusal)),
        Ok(_) if is_cleared => Ok(None),
        Ok(claim) => worker.check_stop().and_then(|()| alone::refusal(key, claim, method)),
    };
    let refusals: Vec<_> = claims.par_iter().zip(&is_cleared).with_max_len(256).map(refusal).collect::<Result<_>>()?;
    let (failed, blamed) = (places.iter().any(|&at| !is_cleared[at]), places.iter().any(|&at| refusals[at].is_some()));
    if method == Method::Batched && (cleared.is_none() || failed && !blamed) {
        worker.warn_of_blameless_failure();
    }
    Ok(refusals)
}

#[derive(Serialize, Deserialize)]
pub struct Judging {
    key: PublicKey,
    /// Nothing for registrations.
    policy: Option<Policy>,
}

impl Stage for Judging {
    const NAME: &'static str = "checking Anon-Pass messages";
    const UNIT: &'static str = "messages";

    /// Each piece's first row, and its verdicts.
    type Partial = Vec<(usize, Vec<Option<Refusal>>)>;

    /// Each piece is a shard.
    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let piece = |bytes: &[u8]| {
            let (first, rows): (usize, Vec<Row>) = postcard::from_bytes(bytes)?;
            let claim = |&(message, context)| Claim::new(&self.key, self.policy, context, message);
            Ok((first, on_worker(worker, &self.key, &rows.par_iter().map(claim).collect::<Vec<_>>())?))
        };
        shard.parse(|_, bytes| piece(bytes))?.into_iter().collect()
    }

    fn items(pieces: &Self::Partial) -> Option<usize> {
        Some(pieces.iter().map(|(_, refusals)| refusals.len()).sum())
    }
}

pub fn check(session: &Session, key: &PublicKey, policy: Option<Policy>, rows: &[Row]) -> Result<Vec<Option<Refusal>>> {
    if rows.len() <= FEW_ROWS {
        let method = if session.options().exact { Method::Exact } else { Method::Batched };
        let refusal = |&(message, context): &Row| match Claim::new(key, policy, context, message) {
            Ok(claim) => alone::refusal(key, &claim, method),
            Err(refusal) => Ok(Some(refusal)),
        };
        return session.install(|| rows.par_iter().map(refusal).collect());
    }
    // Pieces of about equal bytes, whatever the lengths of their rows.
    let bytes = |&(message, context): &Row| (message.len() + context.len()).max(128);
    let total: usize = rows.iter().map(bytes).sum();
    let share = total.div_ceil(total.div_ceil(session.options().shard_bytes.unwrap_or(SHARD_BYTES) as usize));
    let (mut starts, mut filled) = (Vec::new(), share);
    for (index, row) in rows.iter().enumerate() {
        if filled >= share {
            starts.push(index);
            filled = 0;
        }
        filled += bytes(row);
    }
    starts.push(rows.len());
    let pieces = starts.windows(2).map(|ends| {
        let rows = rows[ends[0]..ends[1]].iter().map(|&(message, context)| (Bytes::new(message), Bytes::new(context)));
        Ok((ends[0], Vec::from_iter(rows)))
    });
    // A row that no piece answers stays refused.
    let mut refusals = vec![Some(Refusal::Proof); rows.len()];
    session.run(Judging { key: key.clone(), policy }, pieces, |pieces| {
        pieces.iter().for_each(|(first, found)| refusals[*first..][..found.len()].copy_from_slice(found));
        Ok(())
    })?;
    Ok(refusals)
}

/// Why each login or re-up is refused, given with its binding. Tokens are neither looked up nor spent.
pub fn check_logins(session: &Session, key: &PublicKey, policy: Policy, rows: &[Row]) -> Result<Vec<Option<Refusal>>> {
    check(session, key, Some(policy), rows)
}
