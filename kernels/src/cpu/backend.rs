//! Columns and chains, on any instruction set.

use std::array;
use std::cmp::Reverse;
use std::mem::MaybeUninit;

use num_bigint::BigUint;
use num_traits::One;
use rayon::prelude::*;

use super::lanes::{Lanes, MAX_LANES};
use super::limbs::{decode, encode};
use super::montgomery::{Multiplier, Scratch, Tuned};
use super::rows::{Rows, gather, prefetch, scatter};
use super::secret::{Lanewise, Sheet, Sheets, costs};
use crate::group::screen;
use crate::secret::{Costs, SecretArithmetic};
use crate::{Arithmetic, Chains, Column, Phase, Result, Row};

/// The share of the caches that one thread may count on.
const CACHE_BYTES_PER_THREAD: usize = 4 << 20;
/// About how many products make a task: little work to wait for, and far more than it takes to start one.
const TASK_COST: usize = 64;

/// Arithmetic modulo an odd number.
pub fn new<L: Tuned>(lanes: L, modulus: &BigUint) -> Box<dyn Arithmetic> {
    let multiplier = lanes.multiplier(modulus);
    let width = multiplier.limbs().next_multiple_of(L::LANES);
    let row_of = |value: &BigUint| {
        let mut row = vec![0; width];
        decode::<L>(&value.to_bytes_be(), &mut row);
        row
    };
    let r = (BigUint::one() << (multiplier.limbs() * L::LIMB_BITS as usize)) % modulus;
    Box::new(Backend {
        lanes,
        multiplier,
        width,
        element_bytes: modulus.bits().div_ceil(8) as usize,
        modulus: row_of(modulus),
        encoded_modulus: modulus.to_bytes_be(),
        one: row_of(&BigUint::one()),
        r_squared: row_of(&(&r * &r % modulus)),
        identity: row_of(&r),
    })
}

/// The row of x holds a number congruent to x·R, in the range that the multiplier keeps.
struct Backend<L: Lanes> {
    lanes: L,
    multiplier: Box<dyn Multiplier<L>>,
    /// The words in a row.
    width: usize,
    element_bytes: usize,
    modulus: Vec<u64>,
    encoded_modulus: Vec<u8>,
    one: Vec<u64>,
    r_squared: Vec<u64>,
    identity: Vec<u64>,
}

/// One thread's working memory.
struct Workspace<L: Lanes> {
    value: Vec<L::Word>,
    factor: Vec<L::Word>,
    scratch: Scratch<L>,
}

/// A chain, and the row for its value.
struct Job<'a> {
    steps: &'a [Row],
    row: &'a mut [MaybeUninit<u64>],
}

/// Each lane's step when `left` steps remain, this one included. Short chains are padded at the front.
fn steps_at(jobs: &[Job], left: usize) -> impl Iterator<Item = Row> {
    let step = move |job: &Job| job.steps.get(job.steps.len().checked_sub(left)?).copied();
    jobs.iter().map(move |job| step(job).unwrap_or(Row::IDENTITY))
}

impl<L: Lanes> Backend<L> {
    fn workspace(&self) -> Workspace<L> {
        let value = vec![self.lanes.splat(0); self.width];
        Workspace { factor: value.clone(), value, scratch: Scratch::new(self.lanes, self.multiplier.limbs()) }
    }

    /// A workspace with `factor` in every lane, and room for a row to each lane.
    fn scaler(&self, factor: &[u64]) -> (Workspace<L>, Vec<u64>) {
        let mut workspace = self.workspace();
        gather(self.lanes, &[factor; MAX_LANES], &mut workspace.factor);
        (workspace, vec![0; L::LANES * self.width])
    }

    /// Sets the workspace's value to up to `LANES` adjacent rows times its factor.
    fn scale(&self, rows: &[u64], workspace: &mut Workspace<L>) {
        let mut rows = rows.chunks_exact(self.width);
        gather(self.lanes, &array::from_fn(|_| rows.next().unwrap_or(&self.one)), &mut workspace.value);
        self.multiplier.multiply(&mut workspace.value, &workspace.factor, &mut workspace.scratch);
    }

    fn row<'a>(&'a self, step: Row, sources: &[&'a Rows]) -> &'a [u64] {
        if step == Row::IDENTITY { &self.identity } else { sources[step.source()].row(step.row()) }
    }

    /// Evaluates chains that are sorted longest first, `LANES` at a time.
    fn run(&self, mut jobs: &mut [Job], sources: &[&Rows], squarings: u32, workspace: &mut Workspace<L>) {
        let Workspace { value, factor, scratch } = workspace;
        let fetch = |jobs: &[Job], left: usize| steps_at(jobs, left).for_each(|step| prefetch(self.row(step, sources)));
        let take = |jobs: &[Job], left: usize, limbs: &mut [L::Word]| {
            let mut rows = [&self.identity[..]; MAX_LANES];
            rows.iter_mut().zip(steps_at(jobs, left)).for_each(|(row, step)| *row = self.row(step, sources));
            gather(self.lanes, &rows, limbs);
        };
        while !jobs.is_empty() {
            let batch;
            (batch, jobs) = jobs.split_at_mut(L::LANES.min(jobs.len()));
            let length = batch[0].steps.len();
            take(batch, length, value);
            for left in (1..length).rev() {
                (0..squarings).for_each(|_| self.multiplier.square(value, scratch));
                if steps_at(batch, left).all(|step| step == Row::IDENTITY) {
                    continue;
                }
                take(batch, left, factor);
                // What is needed next travels while this product runs.
                if left > 1 {
                    fetch(batch, left - 1);
                } else if let Some(longest) = jobs.first() {
                    let next = &jobs[..L::LANES.min(jobs.len())];
                    fetch(next, longest.steps.len());
                    fetch(next, longest.steps.len().saturating_sub(1));
                }
                self.multiplier.multiply(value, factor, scratch);
            }
            scatter(self.lanes, value, batch.iter_mut().map(|job| &mut *job.row));
        }
    }
}

/// Cuts jobs that are sorted longest first into tasks of whole batches.
fn tasks<'a, 'b, L: Lanes>(mut jobs: &'a mut [Job<'b>], squarings: u32) -> Vec<&'a mut [Job<'b>]> {
    let mut tasks = Vec::new();
    while let Some(longest) = jobs.first() {
        let cost = longest.steps.len().saturating_mul(squarings as usize + 1).max(1);
        let task;
        (task, jobs) = jobs.split_at_mut((TASK_COST.div_ceil(cost) * L::LANES).min(jobs.len()));
        tasks.push(task);
    }
    tasks
}

#[allow(unsafe_code)]
impl<L: Lanes> Lanewise for Backend<L> {
    fn costs(&self) -> Costs {
        // With Karatsuba's method, a product on n limbs takes about 20·n^1.5 cycles.
        let cycles = 20.0 * (self.width as f64).powf(1.5) / L::LANES as f64;
        costs::<L>(self.width, cycles)
    }

    fn identity(&self) -> &[u64] {
        &self.identity
    }

    fn admit(&self, elements: &[u8]) -> Result<Column> {
        let (bytes, width) = (self.element_bytes, self.width);
        let write = |rows: &mut [MaybeUninit<u64>]| {
            rows.par_chunks_mut(L::LANES * width).zip_eq(elements.par_chunks(L::LANES * bytes)).for_each_init(
                || (self.scaler(&self.r_squared), Phase::Kernel.enter()),
                |((workspace, plain), _), (rows, elements)| {
                    for (row, element) in plain.chunks_exact_mut(width).zip(elements.chunks_exact(bytes)) {
                        decode::<L>(element, row);
                    }
                    self.scale(plain, workspace);
                    scatter(self.lanes, &workspace.value, rows.chunks_mut(width));
                },
            );
        };
        let count = elements.len() / bytes;
        // SAFETY: every row goes to `scatter`, which writes all of it.
        Ok(Column::new(count, unsafe { Rows::new(count, width, write) }))
    }

    fn multiply(&self, sheet: &mut Sheet, factors: &Sheet) {
        let Workspace { value, factor, scratch } = &mut self.workspace();
        for first in (0..sheet.rows()).step_by(L::LANES) {
            sheet.read(self.lanes, first, value);
            factors.read(self.lanes, first, factor);
            self.multiplier.multiply(value, factor, scratch);
            sheet.write(self.lanes, first, value);
        }
    }

    fn square(&self, sheet: &mut Sheet, times: usize) {
        let Workspace { value, scratch, .. } = &mut self.workspace();
        for first in (0..sheet.rows()).step_by(L::LANES) {
            sheet.read(self.lanes, first, value);
            (0..times).for_each(|_| self.multiplier.square(value, scratch));
            sheet.write(self.lanes, first, value);
        }
    }
}

#[allow(unsafe_code)]
impl<L: Lanes> Arithmetic for Backend<L> {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        let (elements, valid) = screen(&self.encoded_modulus, elements);
        Ok((self.admit(&elements)?, valid))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let (bytes, width) = (self.element_bytes, self.width);
        let mut elements = vec![0; column.rows() * bytes];
        let rows = column.storage::<Rows>().words();
        rows.par_chunks(L::LANES * width).zip_eq(elements.par_chunks_mut(L::LANES * bytes)).for_each_init(
            || (self.scaler(&self.one), Phase::Kernel.enter()),
            |((workspace, plain), _), (rows, elements)| {
                self.scale(rows, workspace);
                scatter(self.lanes, &workspace.value, plain.chunks_mut(width));
                for (row, element) in plain.chunks_exact(width).zip(elements.chunks_exact_mut(bytes)) {
                    // The product with 1 is below R, so (t + m·p)/R is at most p.
                    encode::<L>(row, &self.modulus, element);
                }
            },
        );
        Ok(elements)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        chains.refuse_inverses();
        let sources: Vec<&Rows> = chains.sources().iter().map(|column| column.storage()).collect();
        let write = |rows: &mut [MaybeUninit<u64>]| {
            let job = |(index, row)| Job { steps: without_leading_identities(chains.chain(index)), row };
            let mut jobs: Vec<Job> = rows.chunks_mut(self.width).enumerate().map(job).collect();
            jobs.sort_by_key(|job| Reverse(job.steps.len()));
            tasks::<L>(&mut jobs, chains.squarings()).into_par_iter().with_max_len(2).for_each_init(
                || (self.workspace(), Phase::Kernel.enter()),
                |(workspace, _), jobs| self.run(jobs, &sources, chains.squarings(), workspace),
            );
        };
        // SAFETY: every row belongs to a job, and `run` hands each job's row to `scatter`, which writes all of it.
        Ok(Column::new(chains.count(), unsafe { Rows::new(chains.count(), self.width, write) }))
    }

    fn tile_rows(&self) -> usize {
        rayon::current_num_threads() * CACHE_BYTES_PER_THREAD / (size_of::<u64>() * self.width).max(256)
    }

    fn secret(&self) -> Option<Box<dyn SecretArithmetic + '_>> {
        Some(Box::new(Sheets::new::<L>(self)))
    }
}

pub fn without_leading_identities(chain: &[Row]) -> &[Row] {
    &chain[chain.iter().take_while(|&&step| step == Row::IDENTITY).count()..]
}
