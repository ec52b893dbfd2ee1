//! Secret permutations, applied by a sorting network whose comparisons and addresses are the same for all of them.

use super::wiping::Wiped;
use super::{Randomness, words};
use crate::cpu::vectorised;

/// Rows of so many bytes stay in one core's cache, and are not shared among threads.
const TASK_BYTES: usize = 1 << 17;

/// A permutation of rows. It is wiped when dropped, and cannot be printed.
#[derive(Clone)]
pub struct Permutation {
    /// Distinct keys. To sort rows by them is to apply the permutation.
    keys: Wiped<u64>,
    /// The row that each place gets. To sort by these is to undo it.
    sources: Wiped<u64>,
}

impl Permutation {
    /// Exactly uniform: the order of independent keys, which are all drawn again if two are equal.
    pub fn random(rows: usize, randomness: &mut Randomness) -> Self {
        let numbers = |bytes: &[[u8; 8]]| Wiped::new(bytes.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect());
        loop {
            let keys = numbers(randomness.bytes(8 * rows).expose().as_chunks().0);
            let (mut sorted, mut places) = (keys.clone(), Wiped::new((0..rows as u64).map(u64::to_le_bytes).collect()));
            Span { keys: &mut sorted, rows: places.as_flattened_mut(), width: 8 }.sort(true);
            if sorted.windows(2).fold(0, |tie, pair| tie | words::mask(pair[0] == pair[1])) == 0 {
                return Self { keys, sources: numbers(&places) };
            }
        }
    }

    pub fn rows(&self) -> usize {
        self.keys.len()
    }

    /// Row i becomes what row source(i) was.
    ///
    /// # Panics
    /// If there are not as many rows of `row_bytes` bytes as the permutation has.
    pub fn apply(&self, rows: &mut [u8], row_bytes: usize) {
        sort_by(&self.keys, rows, row_bytes);
    }

    /// Row source(i) becomes what row i was. It panics likewise.
    pub fn apply_inverse(&self, rows: &mut [u8], row_bytes: usize) {
        sort_by(&self.sources, rows, row_bytes);
    }
}

fn sort_by(keys: &Wiped<u64>, rows: &mut [u8], width: usize) {
    assert!(rows.len() == keys.len() * width, "the permutation has {} rows", keys.len());
    if width > 0 {
        Span { keys: &mut keys.clone(), rows, width }.sort(true);
    }
}

/// Adjacent rows with their keys, in Batcher's bitonic network as Lang extends it to any number of rows. It goes depth
/// first, so all but the widest steps work within a cache.
struct Span<'a> {
    keys: &'a mut [u64],
    rows: &'a mut [u8],
    width: usize,
}

impl Span<'_> {
    #[inline(always)]
    fn split(&mut self, at: usize) -> (Span<'_>, Span<'_>) {
        let (keys, rows, width) = (self.keys.split_at_mut(at), self.rows.split_at_mut(at * self.width), self.width);
        (Span { keys: keys.0, rows: rows.0, width }, Span { keys: keys.1, rows: rows.1, width })
    }

    fn is_large(&self) -> bool {
        self.rows.len() > TASK_BYTES && self.keys.len() > 1
    }

    /// Does something to the rows before `at` and something to the others, on two threads if they are many.
    fn both(&mut self, at: usize, first: impl FnOnce(Span) + Send, second: impl FnOnce(Span) + Send) {
        let (is_large, (low, high)) = (self.is_large(), self.split(at));
        if is_large {
            rayon::join(|| first(low), || second(high));
        } else {
            first(low);
            second(high);
        }
    }

    fn sort(mut self, rising: bool) {
        if self.keys.len() > 1 {
            self.both(self.keys.len() / 2, |low| low.sort(!rising), |high| high.sort(rising));
            self.merge(rising);
        }
    }

    /// For each power of two d, downwards, orders the rows i and i + d where i does not have that bit.
    fn merge(mut self, rising: bool) {
        let count = self.keys.len();
        let distance = count.next_power_of_two() / 2;
        if self.is_large() {
            let (low, high) = self.split(distance);
            low.order_in_parallel(high, rising);
            return self.both(distance, |low| low.merge(rising), |high| high.merge(rising));
        }
        vectorised(
            #[inline(always)]
            move || {
                let mut distance = distance;
                while distance > 0 {
                    let mut start = 0;
                    while start + distance < count {
                        let (mut low, high) = self.split(start + distance);
                        low.split(start).1.order(high, rising);
                        start += 2 * distance;
                    }
                    distance /= 2;
                }
            },
        );
    }

    /// The other span is not the longer.
    fn order_in_parallel(mut self, mut other: Span, rising: bool) {
        if other.is_large() {
            let half = other.keys.len() / 2;
            let (ours, theirs) = (self.split(half), other.split(half));
            rayon::join(|| ours.0.order_in_parallel(theirs.0, rising), || ours.1.order_in_parallel(theirs.1, rising));
        } else {
            vectorised(
                #[inline(always)]
                || self.order(other, rising),
            );
        }
    }

    /// Orders each row with the one at the same place in the other span.
    #[inline(always)]
    fn order(self, other: Span, rising: bool) {
        let width = self.width;
        for (index, (a, b)) in self.keys.iter_mut().zip(other.keys).enumerate() {
            let mask = words::mask((*a > *b) == rising);
            let difference = (*a ^ *b) & mask;
            (*a, *b) = (*a ^ difference, *b ^ difference);
            let rows = (&mut self.rows[index * width..][..width], &mut other.rows[index * width..][..width]);
            exchange::<1>(mask, exchange::<8>(mask, exchange::<32>(mask, rows)));
        }
    }
}

/// Swaps whole pieces of N bytes if the mask is set. Returns the bytes that are left.
#[inline(always)]
fn exchange<'a, const N: usize>(mask: u64, (a, b): (&'a mut [u8], &'a mut [u8])) -> (&'a mut [u8], &'a mut [u8]) {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks_mut::<N>(), b.as_chunks_mut::<N>());
    for (a, b) in a.iter_mut().zip(b) {
        let (mut x, mut y) = (*a, *b);
        for (x, y) in x.iter_mut().zip(&mut y) {
            let difference = (*x ^ *y) & mask as u8;
            (*x, *y) = (*x ^ difference, *y ^ difference);
        }
        (*a, *b) = (x, y);
        // Without this the compiler vectorises across the pieces as well, which costs more than it gains.
        std::hint::black_box(());
    }
    (a_rest, b_rest)
}
