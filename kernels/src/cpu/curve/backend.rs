//! Columns of points, on any curve and any lanes.

use std::array;
use std::cmp::Reverse;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use rayon::prelude::*;

use super::element::Element;
use super::field::entered;
use super::format::Format;
use super::law::{Law, Point};
use super::secret::SecretLaw;
use super::walk::{Job, Sources, Walk};
use crate::cpu::backend::without_leading_identities;
use crate::cpu::lanes::{Lanes, MAX_LANES};
use crate::cpu::rows::Rows;
use crate::cpu::secret::{Lanewise, Sheet, Sheets};
use crate::secret::{Costs, SecretArithmetic};
use crate::{Arithmetic, Chains, Column, Phase, Result};

/// Enough for 2048 bases with a comb each, so that an inversion is shared widely.
const TILE_ROWS_PER_THREAD: usize = 1 << 16;
/// The fewest additions and doublings that are worth a task.
const TASK_COST: usize = 2048;
/// The rows that one task decodes or encodes.
const DECODED_ROWS: usize = 128;

/// A row is a [`Point`]'s limbs.
pub struct Backend<F, const C: usize, W> {
    law: W,
    element_bytes: usize,
    identity: Rows,
    format: PhantomData<F>,
}

#[allow(unsafe_code)]
impl<F: Format, const C: usize, W: Law<F, C>> Backend<F, C, W> {
    const WIDTH: usize = C * F::LIMBS;

    pub fn new(law: W, element_bytes: usize) -> Self {
        let write = |row: &mut [MaybeUninit<u64>]| Self::scatter(&law, &law.identity(), &mut [row].into_iter());
        // SAFETY: `scatter` writes all of the row.
        let identity = unsafe { Rows::new(1, Self::WIDTH, write) };
        Self { law, element_bytes, identity, format: PhantomData }
    }

    fn scatter(law: &W, point: &Point<F, C>, rows: &mut dyn Iterator<Item = &mut [MaybeUninit<u64>]>) {
        entered!(law.field().lanes, Element::scatter(point, rows));
    }

    /// Decodes up to a vector of encodings.
    fn decode(&self, encodings: &[u8], rows: &mut [MaybeUninit<u64>], valid: &mut [bool]) {
        let mut encodings = encodings.chunks_exact(self.element_bytes).cycle();
        let encodings: [&[u8]; MAX_LANES] = array::from_fn(|_| encodings.next().expect("there is an encoding"));
        let (point, mask) = entered!(self.law.field().lanes, {
            let (mut point, mask) = self.law.decode(&encodings[..F::LANES]);
            for (coordinate, identity) in point.iter_mut().zip(self.law.identity()) {
                *coordinate = identity.or_in(mask, coordinate);
            }
            (point, mask)
        });
        Self::scatter(&self.law, &point, &mut rows.chunks_exact_mut(Self::WIDTH));
        valid.iter_mut().enumerate().for_each(|(lane, valid)| *valid = mask >> lane & 1 == 1);
    }

    /// Evaluates chains that are sorted longest first.
    fn run(&self, jobs: &mut [Job], sources: &Sources, squarings: u32) {
        let walk = Walk { law: &self.law, sources, jobs, squarings, format: PhantomData };
        let points = if walk.length() == 1 { walk.copy() } else { self.law.walk(&walk) };
        assert_eq!(points.len(), walk.vectors());
        for (point, jobs) in points.iter().zip(jobs.chunks_mut(F::LANES)) {
            Self::scatter(&self.law, point, &mut jobs.iter_mut().map(|job| &mut *job.row));
        }
    }

    /// Cuts jobs that are sorted longest first into tasks of about equal cost, each as broad as it may be, and their
    /// number a multiple of the threads'. Mere copies get tasks of their own.
    fn tasks<'a, 'b>(jobs: &'a mut [Job<'b>], squarings: u32) -> Vec<&'a mut [Job<'b>]> {
        let (mut jobs, copies) = jobs.split_at_mut(jobs.partition_point(|job| job.steps.len() > 1));
        let (widest, threads) = (W::VECTORS * F::LANES, rayon::current_num_threads());
        let cost = |job: &Job| (job.steps.len() - 1).saturating_mul(squarings as usize + 1);
        let count = jobs.len().div_ceil(widest).next_multiple_of(threads).max(1);
        let share = jobs.iter().map(cost).fold(0, usize::saturating_add).div_ceil(count).max(TASK_COST);
        let mut tasks = Vec::new();
        while !jobs.is_empty() {
            let (mut length, mut spent) = (0, 0);
            while length < jobs.len().min(widest + widest / 2) && spent < share {
                spent = spent.saturating_add(cost(&jobs[length]));
                length += 1;
            }
            let task;
            (task, jobs) = jobs.split_at_mut(length.next_multiple_of(F::LANES).min(jobs.len()));
            tasks.push(task);
        }
        tasks.extend(copies.chunks_mut(widest));
        tasks
    }
}

#[allow(unsafe_code)]
impl<F: Format, const C: usize, W: Law<F, C> + SecretLaw> Arithmetic for Backend<F, C, W> {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        assert!(elements.len().is_multiple_of(self.element_bytes), "the bytes are not whole elements");
        let count = elements.len() / self.element_bytes;
        let mut valid = vec![false; count];
        let write = |rows: &mut [MaybeUninit<u64>]| {
            let rows = rows.chunks_mut(DECODED_ROWS * Self::WIDTH).zip(valid.chunks_mut(DECODED_ROWS));
            in_parallel(rows.zip(elements.chunks(DECODED_ROWS * self.element_bytes)), &|((rows, valid), elements)| {
                let rows = rows.chunks_mut(F::LANES * Self::WIDTH).zip(valid.chunks_mut(F::LANES));
                for ((rows, valid), encodings) in rows.zip(elements.chunks(F::LANES * self.element_bytes)) {
                    self.decode(encodings, rows, valid);
                }
            });
        };
        // SAFETY: every row goes to `scatter`, which writes all of it.
        let rows = unsafe { Rows::new(count, Self::WIDTH, write) };
        Ok((Column::new(count, rows), valid))
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        let (lanes, bytes) = (self.law.field().lanes, self.element_bytes);
        let mut elements = vec![0; column.rows() * bytes];
        let rows = column.storage::<Rows>().words().chunks(DECODED_ROWS * Self::WIDTH);
        in_parallel(rows.zip(elements.chunks_mut(DECODED_ROWS * bytes)), &|(rows, elements)| {
            for (rows, encodings) in rows.chunks(F::LANES * Self::WIDTH).zip(elements.chunks_mut(F::LANES * bytes)) {
                let mut rows = rows.chunks_exact(Self::WIDTH);
                let rows = array::from_fn(|_| rows.next().unwrap_or(self.identity.words()));
                entered!(lanes, self.law.encode(&Element::gather(lanes, &rows), encodings.chunks_exact_mut(bytes)));
            }
        });
        Ok(elements)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        let source = |index| chains.sources().get(index).map_or(&self.identity, |column: &&Column| column.storage());
        let sources: Sources = array::from_fn(|index| source(index).words());
        let write = |rows: &mut [MaybeUninit<u64>]| {
            let mut jobs = sorted_jobs(chains, rows, Self::WIDTH);
            let tasks = Self::tasks(&mut jobs, chains.squarings());
            in_parallel(tasks.into_iter(), &|jobs| self.run(jobs, &sources, chains.squarings()));
        };
        // SAFETY: every row belongs to a job, and `run` hands each job's row to `scatter`, which writes all of it.
        Ok(Column::new(chains.count(), unsafe { Rows::new(chains.count(), Self::WIDTH, write) }))
    }

    fn tile_rows(&self) -> usize {
        rayon::current_num_threads() * TILE_ROWS_PER_THREAD
    }

    fn secret(&self) -> Option<Box<dyn SecretArithmetic + '_>> {
        Some(Box::new(Sheets::new::<F::Lanes>(self)))
    }
}

impl<F: Format, const C: usize, W: Law<F, C> + SecretLaw> Lanewise for Backend<F, C, W> {
    fn costs(&self) -> Costs {
        self.law.costs()
    }

    fn identity(&self) -> &[u64] {
        self.identity.words()
    }

    fn admit(&self, elements: &[u8]) -> Result<Column> {
        Ok(self.load(elements)?.0)
    }

    fn multiply(&self, sheet: &mut Sheet, factors: &Sheet) {
        self.law.add_sheets(sheet, factors);
    }

    fn square(&self, sheet: &mut Sheet, times: usize) {
        self.law.double_sheet(sheet, times);
    }

    fn invert(&self, sheet: &mut Sheet, digits: &[u16]) {
        self.law.negate_sheet(sheet, digits);
    }

    fn lift(&self, sheet: &mut Sheet) {
        self.law.lift_sheet(sheet);
    }

    fn lower(&self, sheet: &mut Sheet) {
        self.law.lower_sheet(sheet);
    }
}

fn sorted_jobs<'a>(chains: &Chains<'a>, rows: &'a mut [MaybeUninit<u64>], width: usize) -> Vec<Job<'a>> {
    let job = |(index, row)| Job { steps: without_leading_identities(chains.chain(index)), row };
    let mut jobs: Vec<Job> = rows.chunks_exact_mut(width).enumerate().map(job).collect();
    jobs.sort_by_key(|job| Reverse(job.steps.len()));
    jobs
}

/// The work is a trait object, so that rayon's machinery is compiled once and not for every curve.
fn in_parallel<T: Send>(tasks: impl Iterator<Item = T>, work: &(dyn Fn(T) + Sync)) {
    tasks.collect::<Vec<T>>().into_par_iter().with_max_len(1).for_each(|task| Phase::Kernel.of(|| work(task)));
}
