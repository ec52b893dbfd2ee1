//! Residues on the processor. Each lane holds a different point, and no branch or address depends on a number.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::basis::{Basis, FRACTION_BITS};
use super::tile::{Line, Modulus, ROWS, Table, tile, zip};
use super::words::{Words, pair};
use super::{Entries, Pairing, Residues};
use crate::Result;
use crate::cpu::prefetch;

/// The points that share one pass over the matrix. Their residues for one prime stay in the second-level cache.
const PASS_POINTS: usize = 64;
/// A matrix that is not kept is converted so many blocks at a time.
const PASSING_BLOCKS: usize = 4;
/// A number comes in as digits of 12 bits, and three bytes are a pair of them.
const DIGIT_BITS: u32 = 12;

pub struct Cpu<W: Words> {
    words: W,
    entries: Entries,
    moduli: Vec<Modulus>,
    encoding: Table,
    reducing: Table,
    /// For each block of rows: prime by prime, pair by pair of columns, a word for each row. A block is converted by
    /// the first thread that needs it, and so no lock is ever held across parallel work.
    blocks: Vec<OnceLock<Vec<i32>>>,
}

/// Group by group of points, number by number, a line for each pair of primes.
pub struct Numbers<W: Words> {
    lines: Vec<Line<W>>,
    points: usize,
    count: usize,
}

impl<W: Words> Cpu<W> {
    /// The points in a group.
    const GROUP: usize = 2 * W::LANES;

    pub fn new(words: W, basis: &Basis, entries: Entries) -> Self {
        let moduli: Vec<Modulus> = basis.primes.iter().copied().map(Modulus::new).collect();
        Self {
            words,
            encoding: Table::new(&basis.powers_table(1 << DIGIT_BITS, 2 * basis.width.div_ceil(3)), &moduli),
            reducing: Table::new(&basis.reducing_table(), &moduli),
            blocks: (0..entries.rows.div_ceil(ROWS)).map(|_| OnceLock::new()).collect(),
            moduli,
            entries,
        }
    }

    /// The lines of one number.
    fn depth(&self) -> usize {
        self.moduli.len() / 2
    }

    fn zeros(&self, lines: usize) -> Vec<Line<W>> {
        vec![[self.words.splat(0); 2]; lines]
    }

    fn numbers(&self, points: usize, count: usize) -> Numbers<W> {
        Numbers { lines: self.zeros(points.div_ceil(Self::GROUP) * count * self.depth()), points, count }
    }

    /// The residues of one big-endian number for each point of a group. An empty one is zero.
    fn encode_group<'a>(&self, bytes: impl Fn(usize) -> &'a [u8], number: &mut [Line<W>]) {
        let (w, pairs) = (self.words, self.entries.width.div_ceil(3));
        let (mut words, mut digits) = (vec![0; pairs * Self::GROUP], self.zeros(pairs));
        for lane in 0..Self::GROUP {
            let (head, triples) = bytes(lane).as_rchunks::<3>();
            let head = head.iter().fold(0, |head, &byte| head << 8 | i32::from(byte));
            let triples = triples.iter().rev().map(|&[a, b, c]| i32::from_be_bytes([0, a, b, c]));
            for (line, triple) in words.chunks_exact_mut(Self::GROUP).zip(triples.chain([head])) {
                line[lane] = pair(triple & ((1 << DIGIT_BITS) - 1), triple >> DIGIT_BITS);
            }
        }
        w.enter(
            #[inline(always)]
            || {
                for (line, words) in digits.iter_mut().zip(words.chunks_exact(Self::GROUP)) {
                    *line = [w.load(words), w.load(&words[W::LANES..])];
                }
                self.encoding.times(w, &digits, number);
            },
        );
    }

    /// The words that a block has for one prime.
    fn plane_words(&self) -> usize {
        (self.entries.columns / 2 * ROWS).next_multiple_of(Self::GROUP)
    }

    fn convert(&self, index: usize) -> Vec<i32> {
        let (w, plane) = (self.words, self.plane_words());
        let mut block = vec![0; self.moduli.len() * plane];
        let mut sides = [self.zeros(self.depth()), self.zeros(self.depth())];
        for first in (0..plane).step_by(Self::GROUP) {
            for (side, number) in sides.iter_mut().enumerate() {
                let entry = |word: usize| self.entries.at(index * ROWS + word % ROWS, word / ROWS * 2 + side);
                self.encode_group(|lane| entry(first + lane), number);
            }
            w.enter(
                #[inline(always)]
                || {
                    for (prime, plane) in block.chunks_exact_mut(plane).enumerate() {
                        let line = zip(w, sides[0][prime / 2], sides[1][prime / 2], prime % 2 == 1);
                        w.store(line[0], &mut plane[first..]);
                        w.store(line[1], &mut plane[first + W::LANES..]);
                    }
                },
            );
        }
        block
    }

    /// Fills in the rows of the blocks, of which the first has the index `first`.
    fn multiply(&self, first: usize, blocks: &[&Vec<i32>], columns: &Numbers<W>, results: &mut Numbers<W>) {
        let (w, depth, rows, pairs) = (self.words, self.depth(), self.entries.rows, self.entries.columns / 2);
        let (groups, plane) = (columns.points.div_ceil(Self::GROUP), self.plane_words());
        let mut panels = self.zeros(groups * pairs);
        w.enter(
            #[inline(always)]
            || {
                for (prime, modulus) in self.moduli.iter().enumerate() {
                    let (line, high, moduli) = (prime / 2, prime % 2 == 1, [*modulus; ROWS]);
                    for (packed, two) in panels.iter_mut().zip(columns.lines.chunks_exact(2 * depth)) {
                        *packed = zip(w, two[line], two[depth + line], high);
                    }
                    for (index, block) in blocks.iter().enumerate() {
                        let factors = block[prime * plane..][..pairs * ROWS].as_chunks().0;
                        let next = blocks.get(index + 1).map_or(&[][..], |next| &next[prime * plane..][..plane]);
                        let (mut ahead, top) = (next.chunks(plane.div_ceil(groups)), (first + index) * ROWS);
                        for (group, panel) in panels.chunks_exact(pairs).enumerate() {
                            let places = (top..rows.min(top + ROWS)).map(|row| (group * rows + row) * depth + line);
                            places.clone().for_each(|place| prefetch(&results.lines[place..][..1]));
                            let residues = tile(w, factors, panel, &moduli, ahead.next().unwrap_or_default());
                            for (place, residues) in places.zip(residues) {
                                let result = &mut results.lines[place];
                                *result = if high { zip(w, *result, residues, false) } else { residues };
                            }
                        }
                    }
                }
            },
        );
    }
}

impl<W: Words> Residues for Cpu<W> {
    type Numbers = Numbers<W>;

    fn prepare(&self) {
        self.blocks.par_iter().enumerate().for_each(|(index, block)| _ = block.get_or_init(|| self.convert(index)));
    }

    fn pass_points(&self, points: usize) -> usize {
        points.div_ceil(rayon::current_num_threads()).next_multiple_of(Self::GROUP).min(PASS_POINTS)
    }

    fn encode(&self, bytes: &[u8], count: usize) -> Result<Numbers<W>> {
        let width = self.entries.width;
        let mut numbers = self.numbers(bytes.len() / (count * width), count);
        for (index, number) in numbers.lines.chunks_exact_mut(self.depth()).enumerate() {
            let start = |lane: usize| ((index / count * Self::GROUP + lane) * count + index % count) * width;
            self.encode_group(|lane| bytes.get(start(lane)..start(lane) + width).unwrap_or_default(), number);
        }
        Ok(numbers)
    }

    fn products(&self, a: &Numbers<W>, b: &Numbers<W>, pairing: Pairing) -> Result<Numbers<W>> {
        let (w, depth, count) = (self.words, self.depth(), pairing.count());
        let mut results = self.numbers(a.points, count);
        let mut sums = self.zeros(2 * depth);
        w.enter(
            #[inline(always)]
            || {
                let zero = w.splat(0);
                for (index, result) in results.lines.chunks_exact_mut(depth).enumerate() {
                    let (group, first) = (index / count, index % count * pairing.terms);
                    sums.fill([zero; 2]);
                    for term in first..pairing.total.min(first + pairing.terms) {
                        let x = &a.lines[(group * a.count + term / pairing.step) * depth..][..depth];
                        let y = &b.lines[(group * b.count + term % b.count) * depth..][..depth];
                        for ((sums, x), y) in sums.chunks_exact_mut(2).zip(x).zip(y) {
                            for i in 0..2 {
                                let low = w.pack(x[i], zero);
                                sums[0][i] = w.multiply_add(sums[0][i], low, y[i]);
                                sums[1][i] = w.multiply_add(sums[1][i], w.xor(x[i], low), y[i]);
                            }
                        }
                    }
                    for ((line, sums), q) in result.iter_mut().zip(sums.chunks(2)).zip(self.moduli.chunks(2)) {
                        for i in 0..2 {
                            line[i] = w.pack(q[0].residue(w, sums[0][i]), q[1].residue(w, sums[1][i]));
                        }
                    }
                }
            },
        );
        Ok(results)
    }

    fn times_matrix(&self, columns: &Numbers<W>) -> Result<Numbers<W>> {
        let mut results = self.numbers(columns.points, self.entries.rows);
        if let Some(blocks) = self.blocks.iter().map(OnceLock::get).collect::<Option<Vec<_>>>() {
            self.multiply(0, &blocks, columns, &mut results);
            return Ok(results);
        }
        for first in (0..self.blocks.len()).step_by(PASSING_BLOCKS) {
            let indices = first..self.blocks.len().min(first + PASSING_BLOCKS);
            let blocks: Vec<Vec<i32>> = indices.into_par_iter().map(|index| self.convert(index)).collect();
            self.multiply(first, &Vec::from_iter(&blocks), columns, &mut results);
        }
        Ok(results)
    }

    fn reduce(&self, mut numbers: Numbers<W>) -> Result<Numbers<W>> {
        let (w, depth) = (self.words, self.depth());
        let mut digits = self.zeros(depth + 1);
        w.enter(
            #[inline(always)]
            || {
                let zero = w.splat(0);
                for number in numbers.lines.chunks_exact_mut(depth) {
                    let mut alpha = [w.splat(1 << (FRACTION_BITS - 1)); 2];
                    for ((digits, line), q) in digits.iter_mut().zip(&*number).zip(self.moduli.chunks_exact(2)) {
                        let (even, odd) = (q[0].prime, q[1].prime);
                        for i in 0..2 {
                            let low = w.multiply_add(zero, line[i], w.splat(pair(even.inverse, 0)));
                            let high = w.multiply_add(zero, line[i], w.splat(pair(0, odd.inverse)));
                            digits[i] = w.pack(q[0].residue(w, low), q[1].residue(w, high));
                            alpha[i] = w.multiply_add(alpha[i], digits[i], w.splat(pair(even.weight, odd.weight)));
                        }
                    }
                    for (digit, alpha) in digits[depth].iter_mut().zip(alpha) {
                        *digit = w.pack(w.shift_right(alpha, FRACTION_BITS as i32), zero);
                    }
                    self.reducing.times(w, &digits, number);
                }
            },
        );
        Ok(numbers)
    }

    fn download(&self, numbers: &Numbers<W>) -> Result<Vec<i16>> {
        let (depth, count) = (self.depth(), numbers.count);
        let mut residues = vec![0; numbers.points * count * 2 * depth];
        let mut words = vec![0; Self::GROUP];
        for (index, line) in numbers.lines.iter().enumerate() {
            self.words.store(line[0], &mut words);
            self.words.store(line[1], &mut words[W::LANES..]);
            let (group, within) = (index / (count * depth), index % (count * depth));
            for (point, &word) in (group * Self::GROUP..numbers.points).zip(words.iter()) {
                let place = 2 * (point * count * depth + within);
                residues[place..place + 2].copy_from_slice(&[word as i16, (word >> 16) as i16]);
            }
        }
        Ok(residues)
    }
}
