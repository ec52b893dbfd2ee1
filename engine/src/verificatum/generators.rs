//! The generators h_i, which come from a hash so that no one knows their logarithms.
//!
//! Modulo p each draw x gives x^((p − 1)/q). On a curve a draw gives a point if x mod p is one's first coordinate, and
//! the second is the smaller of the two.

use std::ops::Range;

use num_bigint::BigUint;
use proofmill_kernels::{self as kernels, Curve, Group, Layout, Row, Term, rows_of, secret_numbers};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::oracle::Prg;
use crate::Result;
use crate::job::{Session, Shard, Stage, Worker};
use crate::spool::{Shelf, Spool};

const DRAWS: usize = 1 << 14;

pub struct Generators(Shelf);

impl Generators {
    /// At least the first `count`.
    pub fn derive(session: &Session, group: &Group, stream: &Prg, count: usize) -> Result<Self> {
        let (element_bytes, mut spool) = (group.element_bytes(), Spool::default());
        let (mut blocks, mut found, mut drawn) = (Vec::new(), 0, 0);
        while found < count {
            // Half of the draws fail on a curve. This margin is enough 39 times in 40.
            let missing = count - found;
            let end = drawn + if group.as_curve().is_some() { 2 * missing + 3 * missing.isqrt() + 4 } else { missing };
            let plan = (drawn..end).step_by(DRAWS).map(|first| Ok(first..(first + DRAWS).min(end)));
            let mut parts = Vec::new();
            session.run(Deriving { group: group.clone(), stream: stream.clone(), first: drawn }, plan, |derived| {
                for (first, elements) in derived {
                    parts.push((first, elements.len() / element_bytes, spool.put(&elements)?));
                }
                Ok(())
            })?;
            parts.sort_by_key(|&(first, ..)| first);
            for (_, rows, ticket) in parts {
                blocks.push((found..found + rows, ticket));
                found += rows;
            }
            drawn = end;
        }
        Ok(Self(Shelf::new(element_bytes, spool, blocks)))
    }

    pub fn rows(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        self.0.rows(rows)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Deriving {
    group: Group,
    stream: Prg,
    /// Tells one round of draws from the next in a checkpoint.
    first: usize,
}

impl Stage for Deriving {
    const NAME: &'static str = "deriving generators";
    const UNIT: &'static str = "";

    /// For each block its first draw, and its generators.
    type Partial = Vec<(usize, ByteBuf)>;

    fn shard_bytes(&self) -> u64 {
        1
    }

    fn run(&self, shard: &Shard, worker: &Worker) -> Result<Self::Partial> {
        let derive = |draws: Range<usize>| {
            let (first, numbers) = (draws.start, self.stream.draws(draws));
            let reduced = (0..numbers.iter().len()).into_par_iter().map(|row| numbers.get(row) % self.group.modulus());
            let elements = match self.group.as_curve() {
                Some(curve) => self.points(curve, reduced.collect(), worker),
                None => self.residues(reduced.map(|x| self.group.encode(&x)).collect::<Vec<_>>().concat(), worker),
            };
            Ok((first, elements?.into()))
        };
        shard.parse(|_, bytes| derive(postcard::from_bytes(bytes)?))?.into_iter().collect()
    }
}

fn wrong_plant() -> crate::Error {
    kernels::Error::WrongAnswer("a planted generator came back wrong".to_owned()).into()
}

impl Deriving {
    fn residues(&self, draws: Vec<u8>, worker: &Worker) -> Result<Vec<u8>> {
        let (group, kernels) = (&self.group, worker.kernels(&self.group)?);
        let cofactor = (group.modulus() - 1u8) / group.order();
        if cofactor.bits() > 32 {
            let (column, known) = (kernels.decode(&draws)?.0, kernels.decode_known(&[])?);
            let terms = Vec::from_iter(rows_of(0, &column).map(|x| -> [Term; 1] { [(x.into(), cofactor.clone())] }));
            let lists = Vec::from_iter(terms.iter().map(|terms| &terms[..]));
            return Ok(kernels.evaluate_with_plant(&[&column, &known], &[], &lists, Row::new(1, 0))?);
        }
        let plant = group.power(&group.generator(), &(secret_numbers(1)?[0] as u32).into());
        let mut powers =
            kernels.encode(&kernels.common_power(&kernels.decode(&[&draws[..], &plant].concat())?.0, &cofactor)?)?;
        if powers.split_off(draws.len()) == group.power(&plant, &cofactor) { Ok(powers) } else { Err(wrong_plant()) }
    }

    fn points(&self, curve: Curve, mut draws: Vec<BigUint>, worker: &Worker) -> Result<Vec<u8>> {
        let (group, compressed, half) = (&self.group, Group::curve(curve), self.group.element_bytes() / 2);
        // The planted draws come last: one that fails, and one whose point the host knows.
        let plant = group.power(&group.generator(), &(secret_numbers(1)?[0] as u32 | 1).into());
        draws.extend([&compressed.non_element()[1..], &plant[..half]].map(BigUint::from_bytes_be));
        let mut encodings = vec![0; draws.len() * (1 + half)];
        for (x, encoding) in draws.iter().zip(encodings.chunks_exact_mut(1 + half)) {
            let bytes = x.iter_u64_digits().flat_map(u64::to_le_bytes);
            encoding.iter_mut().rev().zip(bytes).for_each(|(place, byte)| *place = byte);
            encoding[0] = 2;
        }
        let (column, is_point) = worker.kernels(&compressed)?.decode(&encodings)?;

        let kernels = worker.kernels(group)?;
        let kept: Layout = rows_of(0, &column).filter(|row| is_point[row.row()]).map(|row| [row]).collect();
        let mut points = kernels.encode(&kernels.products(&[&column], &kept)?)?;
        let p = &group.encode(group.modulus())[half..];
        points.par_chunks_exact_mut(2 * half).for_each(|point| take_the_smaller(&mut point[half..], p));

        let mut expected = plant;
        take_the_smaller(&mut expected[half..], p);
        match is_point.ends_with(&[false, true]) && points.ends_with(&expected) {
            true => Ok(points[..points.len() - expected.len()].to_vec()),
            false => Err(wrong_plant()),
        }
    }
}

/// y becomes the smaller of y and p − y. Both are big-endian.
fn take_the_smaller(y: &mut [u8], p: &[u8]) {
    let (mut negated, mut borrow) = ([0; 66], 0);
    for index in (0..y.len()).rev() {
        let difference = i16::from(p[index]) - i16::from(y[index]) - borrow;
        (negated[index], borrow) = (difference as u8, i16::from(difference < 0));
    }
    if negated[..y.len()] < *y {
        y.copy_from_slice(&negated[..y.len()]);
    }
}
