//! Terelius and Wikström's proof of a shuffle, for any format and any hashes.
//!
//! The N rows of W' are those of W, permuted and re-encrypted. A ciphertext has 2m columns: m first halves, then m
//! second halves, and column j is re-encrypted with powers of pk_j. The h_i and h are generators whose logarithms no one
//! knows, and u commits to the permutation. The format derives the batching vector e from a hash of all those, and the
//! challenge v from e's seed and the commitments B, A', B', C', D' and F'. The replies k_A to k_F must satisfy:
//!
//! ```text
//! (A)  (∏ u_i^e_i)^v · A'              = g^k_A · ∏ h_i^k_E[i]
//! (B)  B_i^v · B'_i                    = g^k_B[i] · B_(i−1)^k_E[i]        for every i, with B_(−1) = h
//! (C)  (∏ u_i / ∏ h_i)^v · C'          = g^k_C
//! (D)  (B_(N−1) / h^(∏ e_i))^v · D'    = g^k_D
//! (F)  (∏ W[j]_i^e_i)^v · F'[j]        = pk_j^(−k_F[j]) · ∏ W'[j]_i^k_E[i]    for every column j
//! ```
//!
//! (A) to (D) show that u commits to a permutation, and (A) and (F) that it is the one that was applied.

mod chain;
mod prove;
mod verify;

use std::ops::Range;

pub use chain::Linking;
use num_bigint::BigUint;
use proofmill_kernels::Group;
pub use prove::{Commitments, Shuffled, Task, Transcript, shuffle};
pub use verify::verify;

use crate::Result;
use crate::report::{CheckId, Item};
use crate::sums::Numbers;

/// A list of N elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    /// The h_i, which the format has derived, so that they are members.
    Generators,
    /// u.
    Permutation,
    Input(usize),
    Output(usize),
    /// B and B'.
    Chain,
    ChainCommitments,
}

/// A list of N numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalars {
    /// e, which need not be below q.
    Batching,
    /// k_B and k_E.
    ChainReplies,
    Replies,
}

/// The long parts of a proof. They are read a column at a time, and e and v as late as possible: a format may still be
/// hashing while the rest is checked.
pub trait Lists: Sync {
    /// Bytes that are no element are reported with their row.
    fn elements(&self, list: List, rows: Range<usize>) -> Result<Vec<u8>>;
    fn scalars(&self, list: Scalars, rows: Range<usize>) -> Result<Numbers>;
    fn challenge(&self) -> Result<BigUint>;
}

/// The commitment and the reply of one equation, as they came.
#[derive(Debug, Clone)]
pub struct Answer {
    pub commitment: Vec<u8>,
    pub reply: BigUint,
}

/// The short parts of a proof.
pub struct Claim<'a> {
    /// Of prime order.
    pub group: &'a Group,
    pub rows: usize,
    /// Tells this proof from all others in a checkpoint.
    pub scope: String,
    pub a: Answer,
    /// Without it, only (A) and (F) are checked.
    pub permutation: Option<Closing>,
    /// For each column pk_j, which the caller has found to be a member, with F'_j and k_F. Without any, only (A) to (D)
    /// are checked.
    pub columns: Vec<(Vec<u8>, Answer)>,
    pub inputs: Inputs,
}

/// What (B), (C) and (D) need besides the lists.
pub struct Closing {
    /// h.
    pub start: Vec<u8>,
    pub c: Answer,
    pub d: Answer,
}

/// What is known of the elements of W.
#[derive(Debug, Clone)]
pub enum Inputs {
    /// Nothing. One outside the group is reported under this name.
    Untested(Item),
    Members,
    /// Some are outside the group, which has been reported.
    Tainted,
}

/// The checks of a protocol under which a proof's findings go.
#[derive(Debug, Clone, Copy)]
pub struct Checks {
    pub members: CheckId,
    pub range: CheckId,
    pub a: CheckId,
    pub b: CheckId,
    pub c: CheckId,
    pub d: CheckId,
    pub f: CheckId,
}

pub struct Ruling {
    /// Every check ran and passed.
    pub holds: bool,
    /// For the next proof, whose inputs they are.
    pub outputs: Inputs,
}
