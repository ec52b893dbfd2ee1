//! The encrypted tally from one pass over the ballots, although only the end shows which of them count.
//!
//! Each shard gives the product of all its ballots, and their ciphertexts are set aside. Then
//!
//! ```text
//! ∏ ct^weight = ∏ (the shards' products) · ∏ ct^(weight − 1)
//! ```
//!
//! where a ballot that does not count has weight 0. Those of weight 1, nearly all as a rule, are not read again.

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::sheet::{self, Rulings, SHEET_BYTES, Sheet};
use crate::job::Session;
use crate::report::Findings;
use crate::spool::{Spool, Ticket};
use crate::{Error, Result};

/// What a shard of ballots leaves.
#[derive(Serialize, Deserialize)]
pub struct Lot<Cast> {
    pub findings: Findings,
    pub casts: Vec<Cast>,
    /// The halves of each ballot that could be read.
    pub halves: ByteBuf,
    /// Those of their product. Nothing if a ballot could not be read, or has a half outside the group.
    pub product: Option<ByteBuf>,
}

pub struct Urn<Cast> {
    /// In the order in which shards happened to finish, which nothing in the report may depend on.
    pub casts: Vec<Cast>,
    lots: Vec<(Range<usize>, Ticket)>,
    spool: Spool,
    /// Nothing once a shard had no product.
    fold: Option<Fold>,
}

impl<Cast> Urn<Cast> {
    pub fn new(group: &Group, halves: usize) -> Self {
        Self { casts: Vec::new(), lots: Vec::new(), spool: Spool::default(), fold: Some(Fold::new(group, halves)) }
    }

    pub fn add(
        &mut self,
        casts: impl IntoIterator<Item = Cast>,
        halves: &Bytes,
        product: Option<ByteBuf>,
    ) -> Result<()> {
        let first = self.casts.len();
        self.casts.extend(casts);
        let Some((fold, product)) = self.fold.as_mut().zip(product) else {
            self.fold = None;
            return Ok(());
        };
        self.lots.push((first..self.casts.len(), self.spool.put(halves)?));
        fold.push(&product, 1u8.into())
    }

    /// Hands `take` the index and the halves of each ballot that is wanted. Not if some ballot had none.
    pub fn read(
        &mut self,
        wanted: impl Fn(usize) -> bool,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for (casts, ticket) in self.lots.iter().filter(|(casts, _)| casts.clone().any(&wanted)) {
            let halves: ByteBuf = self.spool.get(*ticket)?;
            let width = halves.len() / casts.len();
            let row = |index: usize| &halves[(index - casts.start) * width..][..width];
            casts.clone().filter(|&index| wanted(index)).try_for_each(|index| take(index, row(index)))?;
        }
        Ok(())
    }

    /// The halves of the tally, given each cast's weight. Nothing if a ballot leaves it without a meaning.
    pub fn tally(&mut self, session: &Session, group: &Group, weights: &[u64]) -> Result<Option<Vec<u8>>> {
        let Some(mut fold) = self.fold.take() else { return Ok(None) };
        // Short exponents go on sheets of their own, whose combs are then short too.
        let minus_one = group.order() - 1u8;
        self.read(|index| weights[index] > 1, |index, halves| fold.push(halves, (weights[index] - 1).into()))?;
        self.read(|index| weights[index] == 0, |_, halves| fold.push(halves, minus_one.clone()))?;
        fold.finish(session, group).map(Some)
    }
}

/// The product of powers of any number of rows, column by column.
struct Fold {
    columns: usize,
    width: usize,
    rows: Vec<(ByteBuf, BigUint)>,
    spool: Spool,
    sheets: Vec<Ticket>,
}

impl Fold {
    fn new(group: &Group, columns: usize) -> Self {
        Self { columns, width: group.element_bytes(), rows: Vec::new(), spool: Spool::default(), sheets: Vec::new() }
    }

    fn push(&mut self, row: &[u8], exponent: BigUint) -> Result<()> {
        if self.rows.len() > 1 && self.rows.len() * row.len().max(self.width) >= SHEET_BYTES {
            self.close_sheet()?;
        }
        self.rows.push((row.to_vec().into(), exponent));
        Ok(())
    }

    fn close_sheet(&mut self) -> Result<()> {
        let (mut sheet, rows) = (Sheet::default(), std::mem::take(&mut self.rows));
        for start in (0..self.columns).map(|column| column * self.width) {
            let term =
                |(row, exponent): &(ByteBuf, BigUint)| (sheet.element(&row[start..][..self.width]), exponent.clone());
            let terms = Vec::from_iter(rows.iter().map(term));
            sheet.equation(None, terms);
        }
        self.spool.put(&sheet).map(|ticket| self.sheets.push(ticket))
    }

    /// Each round leaves one row of each sheet.
    fn finish(mut self, session: &Session, group: &Group) -> Result<Vec<u8>> {
        loop {
            self.close_sheet()?;
            let (columns, count, mut next) = (self.columns, self.sheets.len(), Self::new(group, self.columns));
            let make = |sheets: Range<usize>| Ok((self.spool.get(self.sheets[sheets.start])?, ()));
            let take = |(), rulings: Rulings| {
                let row = (0..columns).map(|column| rulings.solution(column)).collect::<Option<Vec<_>>>();
                let row = row.ok_or_else(|| Error::Internal("a product of members is not one".to_owned()))?;
                next.push(&row.concat(), 1u8.into())
            };
            sheet::judge(session, (group, "tally"), (count, SHEET_BYTES), make, take)?;
            if count == 1 {
                return Ok(next.rows.remove(0).0.into_vec());
            }
            self = next;
        }
    }
}
