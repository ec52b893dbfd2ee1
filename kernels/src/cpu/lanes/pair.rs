//! Two vectors as one. Their instructions take turns, so that each fills the time for which the other waits.

use std::ops::{Add, Sub};

use super::{Additive, FieldLanes, Lanes, MAX_LANES, Mask};

/// Twice the lanes of L.
#[derive(Clone, Copy)]
pub struct Pair<L>(pub L);

#[derive(Clone, Copy)]
pub struct Two<T>(T, T);

impl<T: Additive> Add for Two<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Two(self.0 + other.0, self.1 + other.1)
    }
}

impl<T: Additive> Sub for Two<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Two(self.0 - other.0, self.1 - other.1)
    }
}

/// Methods that call L's on each vector. The arguments after the semicolon are the same for both.
macro_rules! on_both {
    ($(fn $name:ident($($vector:ident: $V:ident),*; $($same:ident: $S:ty),*) -> $result:tt;)*) => {$(
        #[inline(always)]
        fn $name(self, $($vector: Self::$V,)* $($same: $S),*) -> on_both!(@type $result) {
            let first = self.0.$name($($vector.0,)* $($same),*);
            on_both!(@join $result, first, self.0.$name($($vector.1,)* $($same),*))
        }
    )*};
    (@type ($A:ident, $B:ident)) => { (Self::$A, Self::$B) };
    (@type $A:ident) => { Self::$A };
    (@join $A:ident, $first:ident, $second:expr) => { Two($first, $second) };
    (@join $A:tt, $first:ident, $second:expr) => {{
        let second = $second;
        (Two($first.0, second.0), Two($first.1, second.1))
    }};
}

impl<L: Lanes> Lanes for Pair<L> {
    type Word = Two<L::Word>;
    type Sum = Two<L::Sum>;
    type Digit = Two<L::Digit>;

    const LANES: usize = 2 * L::LANES;
    const LIMB_BITS: u32 = L::LIMB_BITS;
    const BALANCED: bool = L::BALANCED;
    const SIGNED: bool = L::SIGNED;
    const FACTOR_BITS: u32 = L::FACTOR_BITS;
    const SUM_CAPACITY: usize = L::SUM_CAPACITY;
    const MAX_TERMS: usize = L::MAX_TERMS;
    const ACCUMULATORS: usize = L::ACCUMULATORS.div_ceil(2);

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.enter(work)
    }

    #[inline(always)]
    fn to_bits(limb: i64) -> u64 {
        L::to_bits(limb)
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> i64 {
        L::from_bits(bits)
    }

    #[inline(always)]
    fn load(self, bits: &[u64]) -> Self::Word {
        Two(self.0.load(bits), self.0.load(&bits[L::LANES..]))
    }

    #[inline(always)]
    fn store(self, word: Self::Word, bits: &mut [u64]) {
        self.0.store(word.0, bits);
        self.0.store(word.1, &mut bits[L::LANES..]);
    }

    /// Transposes each quarter, and exchanges the two that lie off the diagonal.
    #[inline(always)]
    fn transpose(self, matrix: &mut [Self::Word; MAX_LANES]) {
        let mut quarters = [[matrix[0].0; MAX_LANES]; 4];
        for i in 0..L::LANES {
            Two(quarters[0][i], quarters[1][i]) = matrix[i];
            Two(quarters[2][i], quarters[3][i]) = matrix[L::LANES + i];
        }
        for quarter in &mut quarters {
            self.0.transpose(quarter);
        }
        for i in 0..L::LANES {
            matrix[i] = Two(quarters[0][i], quarters[2][i]);
            matrix[L::LANES + i] = Two(quarters[1][i], quarters[3][i]);
        }
    }

    on_both! {
        fn splat(; bits: u64) -> Word;
        fn zero(;) -> Sum;
        fn multiply_add(sum: Sum, a: Word, b: Word;) -> Sum;
        fn halve(sum: Sum;) -> Sum;
        fn times_bias(word: Word;) -> Sum;
        fn low(sum: Sum;) -> Digit;
        fn high(sum: Sum;) -> Digit;
        fn carry(digit: Digit, carry: Digit;) -> (Word, Digit);
        fn cancel(digit: Digit, p: Word, inverse: Word;) -> (Word, Digit);
    }
}

impl<L: FieldLanes> FieldLanes for Pair<L> {
    const HEADROOM: u32 = L::HEADROOM;
    const COLUMNS: usize = L::COLUMNS.div_ceil(2);

    on_both! {
        fn empty(;) -> Sum;
        fn accumulate(sum: Sum, a: Word, b: Word;) -> Sum;
        fn plus_word(sum: Sum, limb: Word;) -> Sum;
        fn halves(sum: Sum; bits: u32) -> (Word, Word);
        fn split(digit: Word; bits: u32) -> (Word, Word);
        fn plus_multiple(digit: Word, word: Word; factor: i64) -> Word;
        fn low_product(digit: Word; factor: i64, bits: u32) -> Word;
        fn exact_carry(digit: Word, m: Word; limb: i64, bits: u32) -> Word;
        fn quotient(digit: Word; divisor: i64) -> Word;
        fn minus_multiple(digit: Word, quotient: Word; limb: i64) -> Word;
        fn either(a: Word, b: Word;) -> Word;
    }

    #[inline(always)]
    fn blend(self, mask: Mask, a: Self::Word, b: Self::Word) -> Self::Word {
        Two(self.0.blend(mask, a.0, b.0), self.0.blend(mask >> L::LANES, a.1, b.1))
    }

    #[inline(always)]
    fn zeros(self, word: Self::Word) -> Mask {
        self.0.zeros(word.0) | self.0.zeros(word.1) << L::LANES
    }
}
