//! Columns and chains, on any instruction set.

use std::array;
use std::cmp::Reverse;

use num_bigint::BigUint;
use num_traits::One;
use rayon::prelude::*;

use super::lanes::{Lanes, MAX_LANES};
use super::limbs::{decode, encode};
use super::montgomery::{Multiplier, Scratch, Tuned};
use super::rows::{Rows, gather, scatter};
use crate::{Arithmetic, Chains, Column, Result, Row};

/// The share of the caches that one thread may count on.
const CACHE_BYTES_PER_THREAD: usize = 4 << 20;

/// Arithmetic modulo an odd number.
pub fn new<L: Tuned>(lanes: L, modulus: &BigUint) -> Box<dyn Arithmetic> {
    let montgomery = lanes.multiplier(modulus);
    let width = montgomery.limbs().next_multiple_of(L::LANES);
    let row_of = |value: &BigUint| {
        let mut row = vec![0; width];
        decode::<L>(&value.to_bytes_be(), &mut row);
        row
    };
    let r = (BigUint::one() << (montgomery.limbs() * L::LIMB_BITS as usize)) % modulus;
    Box::new(Backend {
        lanes,
        montgomery,
        width,
        element_bytes: modulus.bits().div_ceil(8) as usize,
        modulus: row_of(modulus),
        one: row_of(&BigUint::one()),
        r_squared: row_of(&(&r * &r % modulus)),
        identity: row_of(&r),
    })
}

/// The row of x holds a small number that is congruent to x·R.
struct Backend<L: Lanes> {
    lanes: L,
    montgomery: Box<dyn Multiplier<L>>,
    /// The words in a row.
    width: usize,
    element_bytes: usize,
    modulus: Vec<u64>,
    one: Vec<u64>,
    r_squared: Vec<u64>,
    identity: Vec<u64>,
}

/// One thread's working memory.
struct Registers<L: Lanes> {
    value: Vec<L::Word>,
    factor: Vec<L::Word>,
    scratch: Scratch<L>,
}

/// A chain, and the row for its value.
type Job<'a> = (&'a [Row], &'a mut [u64]);

impl<L: Lanes> Backend<L> {
    /// Registers with `factor` in every lane.
    fn registers(&self, factor: &[u64]) -> Registers<L> {
        let value = vec![self.lanes.splat(0); self.width];
        let mut registers =
            Registers { factor: value.clone(), value, scratch: Scratch::new(self.lanes, self.montgomery.limbs()) };
        gather(self.lanes, &[factor; MAX_LANES], &mut registers.factor);
        registers
    }

    /// Multiplies up to `LANES` adjacent rows by the registers' factor.
    fn scale(&self, from: &[u64], registers: &mut Registers<L>) {
        let mut rows = from.chunks_exact(self.width);
        gather(self.lanes, &array::from_fn(|_| rows.next().unwrap_or(&self.one)), &mut registers.value);
        self.montgomery.multiply(&mut registers.value, &registers.factor, &mut registers.scratch);
    }

    /// Writes the registers' value to up to `LANES` rows.
    fn write<'a>(&self, registers: &Registers<L>, rows: impl ExactSizeIterator<Item = &'a mut [u64]>) {
        let (count, mut rows) = (rows.len(), rows.fuse());
        let mut rows: [&mut [u64]; MAX_LANES] = array::from_fn(|_| rows.next().unwrap_or_default());
        scatter(self.lanes, &registers.value, &mut rows[..count]);
    }

    /// Evaluates up to `LANES` chains in step. The first is the longest; the others are padded at the front.
    fn run(&self, jobs: &mut [Job], sources: &[&Rows], squarings: u32, registers: &mut Registers<L>) {
        let step = |lane: usize, left: usize| {
            let chain = jobs.get(lane).map_or(&[][..], |job| job.0);
            chain.len().checked_sub(left).and_then(|at| chain.get(at)).copied().unwrap_or(Row::IDENTITY)
        };
        let rows = |left: usize| {
            array::from_fn(|lane| match step(lane, left) {
                Row::IDENTITY => &self.identity[..],
                step => sources[step.source()].row(step.row()),
            })
        };
        let length = jobs[0].0.len();
        gather(self.lanes, &rows(length), &mut registers.value);
        for left in (1..length).rev() {
            for _ in 0..squarings {
                self.montgomery.square(&mut registers.value, &mut registers.scratch);
            }
            if (0..L::LANES).any(|lane| step(lane, left) != Row::IDENTITY) {
                gather(self.lanes, &rows(left), &mut registers.factor);
                self.montgomery.multiply(&mut registers.value, &registers.factor, &mut registers.scratch);
            }
        }
        self.write(registers, jobs.iter_mut().map(|job| &mut *job.1));
    }
}

impl<L: Lanes> Arithmetic for Backend<L> {
    fn load(&self, elements: &[u8]) -> Result<Column> {
        let (bytes, words) = (self.element_bytes, self.width);
        assert!(elements.len().is_multiple_of(bytes), "the last element is cut short");
        let mut column = Rows::new(elements.len() / bytes, self.width);
        column.words_mut().par_chunks_mut(L::LANES * words).zip(elements.par_chunks(L::LANES * bytes)).for_each_init(
            || self.registers(&self.r_squared),
            |registers, (rows, elements)| {
                for (row, element) in rows.chunks_exact_mut(words).zip(elements.chunks_exact(bytes)) {
                    decode::<L>(element, row);
                }
                self.scale(rows, registers);
                self.write(registers, rows.chunks_exact_mut(words));
            },
        );
        Ok(Column::new(elements.len() / bytes, column))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let (bytes, words) = (self.element_bytes, self.width);
        let mut elements = vec![0; column.rows() * bytes];
        let rows = column.storage::<Rows>().words();
        rows.par_chunks(L::LANES * words).zip(elements.par_chunks_mut(L::LANES * bytes)).for_each_init(
            || (self.registers(&self.one), vec![0; L::LANES * words]),
            |(registers, plain), (rows, elements)| {
                self.scale(rows, registers);
                self.write(registers, plain.chunks_exact_mut(words));
                for (row, element) in plain.chunks_exact(words).zip(elements.chunks_exact_mut(bytes)) {
                    // Here t is below 2p, so (t + m·p)/R is at most p.
                    encode::<L>(row, &self.modulus, element);
                }
            },
        );
        Ok(elements)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        let sources: Vec<&Rows> = chains.sources().iter().map(|column| column.storage()).collect();
        let mut column = Rows::new(chains.count(), self.width);
        let steps = (0..chains.count()).map(|index| without_leading_identities(chains.chain(index)));
        let mut jobs: Vec<Job> = steps.zip(column.words_mut().chunks_exact_mut(self.width)).collect();
        jobs.sort_by_key(|job| Reverse(job.0.len()));
        jobs.par_chunks_mut(L::LANES).for_each_init(
            || self.registers(&self.one),
            |registers, jobs| self.run(jobs, &sources, chains.squarings(), registers),
        );
        Ok(Column::new(chains.count(), column))
    }

    fn tile_rows(&self) -> usize {
        rayon::current_num_threads() * CACHE_BYTES_PER_THREAD / (8 * self.width).max(256)
    }
}

fn without_leading_identities(chain: &[Row]) -> &[Row] {
    &chain[chain.iter().take_while(|&&step| step == Row::IDENTITY).count()..]
}
