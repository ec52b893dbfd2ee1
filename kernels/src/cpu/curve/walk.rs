//! Many chains in step: one addition for each, then the next.
//!
//! The chains are sorted longest first and end together. A vector of chains joins when its longest one starts, and its
//! shorter ones hold the identity until then.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::element::Element;
use super::field::{entered, lanes_where};
use super::format::Format;
use super::law::{Law, Point};
use crate::Row;
use crate::cpu::lanes::{Lanes, MAX_LANES};
use crate::cpu::rows::prefetch;

/// How many rows are on their way from memory.
const PREFETCHED_ROWS: usize = 16;

/// A chain, and the row for its value.
pub struct Job<'a> {
    pub steps: &'a [Row],
    pub row: &'a mut [MaybeUninit<u64>],
}

/// The words of each source column. The last has one row, the identity.
pub type Sources<'a> = [&'a [u64]; Row::MAX_SOURCES + 1];

/// The running sums of the vectors that have joined.
pub trait Walker<F: Format, const C: usize, W> {
    fn push(&mut self, point: &Point<F, C>);
    /// Doubles each sum once or more.
    fn double(&mut self, times: u32);
    fn add(&mut self, operands: &Operands<F, C, W>);
}

/// One step of each chain.
pub struct Operands<'a, F: Format, const C: usize, W> {
    lanes: F::Lanes,
    sources: &'a Sources<'a>,
    steps: Vec<Row>,
    law: PhantomData<W>,
}

impl<F: Format, const C: usize, W: Law<F, C>> Operands<'_, F, C, W> {
    #[inline(always)]
    fn row(&self, step: Row) -> &[u64] {
        let row = if step == Row::IDENTITY { 0 } else { step.row() };
        &self.sources[step.source()][row * C * F::LIMBS..][..C * F::LIMBS]
    }

    #[inline(always)]
    fn prefetch(&self, first: usize, count: usize) {
        for &step in self.steps.iter().skip(first).take(count) {
            let row = self.row(step);
            prefetch(row);
            prefetch(&row[row.len() - 1..]);
        }
    }

    /// The points of a vector. Vectors are best taken in order.
    pub fn get(&self, vector: usize) -> Point<F, C> {
        entered!(self.lanes, {
            self.prefetch(vector * F::LANES + PREFETCHED_ROWS, F::LANES);
            let (steps, mut rows) = (&self.steps[vector * F::LANES..][..F::LANES], [&[][..]; MAX_LANES]);
            for lane in 0..F::LANES {
                rows[lane] = self.row(steps[lane]);
            }
            let mut point = Element::gather(self.lanes, &rows);
            W::negate(&mut point, lanes_where::<F>(|lane| steps[lane].is_inverse()));
            point
        })
    }
}

pub struct Walk<'a, F: Format, const C: usize, W> {
    pub law: &'a W,
    pub sources: &'a Sources<'a>,
    pub jobs: &'a [Job<'a>],
    pub squarings: u32,
    pub format: PhantomData<F>,
}

impl<F: Format, const C: usize, W: Law<F, C>> Walk<'_, F, C, W> {
    pub fn vectors(&self) -> usize {
        self.jobs.len().div_ceil(F::LANES)
    }

    /// The steps of the longest chain, where an empty chain has one.
    pub fn length(&self) -> usize {
        self.length_of(0)
    }

    /// How many vectors take part in an average step.
    pub fn breadth(&self) -> usize {
        (0..self.vectors()).map(|vector| self.length_of(vector)).sum::<usize>() / self.length()
    }

    fn length_of(&self, vector: usize) -> usize {
        self.jobs[vector * F::LANES].steps.len().max(1)
    }

    pub fn run(&self, walker: &mut dyn Walker<F, C, W>) {
        let (lanes, steps) = (self.law.field().lanes, Vec::with_capacity(self.vectors() * F::LANES));
        let mut operands = Operands { lanes, sources: self.sources, steps, law: PhantomData };
        let mut joined = 0;
        for left in (1..=self.length()).rev() {
            let running = joined;
            joined += (running..self.vectors()).take_while(|&vector| self.length_of(vector) == left).count();
            let step = |job: &Job| job.steps.get(job.steps.len().wrapping_sub(left)).copied().unwrap_or(Row::IDENTITY);
            operands.steps.clear();
            operands.steps.extend(self.jobs.iter().take(joined * F::LANES).map(step));
            operands.steps.resize(joined * F::LANES, Row::IDENTITY);
            operands.prefetch(0, PREFETCHED_ROWS);

            if running > 0 && self.squarings > 0 {
                walker.double(self.squarings);
            }
            if operands.steps[..running * F::LANES].iter().any(|&step| step != Row::IDENTITY) {
                walker.add(&operands);
            }
            (running..joined).for_each(|vector| walker.push(&operands.get(vector)));
        }
    }

    /// The values of chains that have at most one step.
    pub fn copy(&self) -> Vec<Point<F, C>> {
        let mut points = Vec::with_capacity(self.vectors());
        self.run(&mut points);
        points
    }
}

impl<F: Format, const C: usize, W> Walker<F, C, W> for Vec<Point<F, C>> {
    fn push(&mut self, point: &Point<F, C>) {
        Vec::push(self, *point);
    }

    fn double(&mut self, _: u32) {
        unreachable!("a copy has one step");
    }

    fn add(&mut self, _: &Operands<F, C, W>) {
        unreachable!("a copy has one step");
    }
}
