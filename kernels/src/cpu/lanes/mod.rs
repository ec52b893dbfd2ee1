//! What the kernels need from an instruction set.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod portable;

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;
pub use portable::Portable;

/// The most lanes of any instruction set.
pub const MAX_LANES: usize = 8;

/// Operations on one limb of several numbers at once. A value of the type proves that the processor has them.
pub trait Lanes: Copy + Send + Sync + 'static {
    /// A 64-bit word in each lane.
    type Word: Copy + Send + Sync;
    /// A sum of products in each lane.
    type Sum: Copy + Send + Sync;

    const LANES: usize;
    /// How many limbs share a word of a stored row: 1 or 2.
    const LIMBS_PER_WORD: usize;
    const LIMB_BITS: u32;

    /// Calls `work` in a function of its own that is compiled for this instruction set. Only what is inlined into that
    /// function is, so the closure and all that it calls are `#[inline(always)]`.
    fn enter<T>(self, work: impl FnOnce() -> T) -> T;

    fn splat(self, word: u64) -> Self::Word;
    /// The first `LANES` words.
    fn load(self, words: &[u64]) -> Self::Word;
    fn store(self, value: Self::Word, words: &mut [u64]);
    /// Transposes the square matrix in the first `LANES` entries.
    fn transpose(self, matrix: &mut [Self::Word; MAX_LANES]);

    fn add(self, a: Self::Word, b: Self::Word) -> Self::Word;
    fn and(self, a: Self::Word, b: Self::Word) -> Self::Word;
    fn shift_left(self, a: Self::Word, bits: u32) -> Self::Word;
    fn shift_right(self, a: Self::Word, bits: u32) -> Self::Word;

    fn zero_sum(self) -> Self::Sum;
    fn add_sums(self, a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// sum + a·b.
    fn multiply_add(self, sum: Self::Sum, a: Self::Word, b: Self::Word) -> Self::Sum;
    /// A word that is congruent to the sum modulo every limb's base.
    fn low_word(self, sum: Self::Sum) -> Self::Word;
    /// ⌊sum / 2^bits⌋.
    fn carry(self, sum: Self::Sum, bits: u32) -> Self::Sum;
}
