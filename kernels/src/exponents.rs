//! A column of public exponents.

use num_bigint::BigUint;

/// Exponents of one width, as little-endian 64-bit words, one row after another.
#[derive(Debug, Clone)]
pub struct Exponents {
    bits: usize,
    words: Vec<u64>,
}

impl Exponents {
    /// An empty column for exponents below 2^`bits`.
    pub fn new(bits: usize) -> Self {
        assert!(bits > 0, "exponents need at least one bit");
        Self { bits, words: Vec::new() }
    }

    pub fn of<'a>(bits: usize, values: impl IntoIterator<Item = &'a BigUint>) -> Self {
        let mut exponents = Self::new(bits);
        values.into_iter().for_each(|value| exponents.push(value));
        exponents
    }

    /// From `stride` words for each row, in a column no wider than the widest of them needs.
    pub fn narrowest(stride: usize, mut words: Vec<u64>) -> Self {
        let any = |index: usize| words.iter().skip(index).step_by(stride).fold(0, |any, word| any | word);
        let (top, word) =
            (0..stride).rev().map(|index| (index, any(index))).find(|&(_, word)| word != 0).unwrap_or((0, 1));
        if top + 1 < stride {
            words = words.chunks_exact(stride).flat_map(|row| &row[..=top]).copied().collect();
        }
        Self { bits: 64 * top + word.ilog2() as usize + 1, words }
    }

    /// From big-endian numbers of `width` bytes, in a column no wider than the widest of them needs.
    pub fn from_be_bytes<'a>(width: usize, numbers: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (stride, mut words) = (width.div_ceil(8).max(1), Vec::new());
        for number in numbers {
            let (end, (top, whole)) = (words.len() + stride, number.as_rchunks());
            words.extend(whole.iter().rev().map(|&word| u64::from_be_bytes(word)));
            words.extend((!top.is_empty()).then(|| top.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))));
            assert!(words.len() <= end, "a number is wider than its column");
            words.resize(end, 0);
        }
        Self::narrowest(stride, words)
    }

    pub fn of_128_bits(values: impl IntoIterator<Item = u128>) -> Self {
        Self { bits: 128, words: values.into_iter().flat_map(|value| [value as u64, (value >> 64) as u64]).collect() }
    }

    /// # Panics
    /// If the value is too wide for the column.
    pub fn push(&mut self, value: &BigUint) {
        assert!(value.bits() <= self.bits as u64, "an exponent is wider than its column");
        let end = self.words.len() + self.stride();
        self.words.extend(value.iter_u64_digits());
        self.words.resize(end, 0);
    }

    pub fn bits(&self) -> usize {
        self.bits
    }

    pub fn rows(&self) -> usize {
        self.words.len() / self.stride()
    }

    /// Every row's words.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The words in a row.
    pub fn stride(&self) -> usize {
        self.bits.div_ceil(64)
    }

    /// Bits `start..start + width` of a row, for a width below 64. Bits past the top are zero.
    #[inline]
    pub(crate) fn digit(&self, row: usize, start: usize, width: usize) -> usize {
        digit(&self.words[row * self.stride()..][..self.stride()], start, width)
    }

    /// The same of every row.
    #[inline]
    pub(crate) fn digits(&self, start: usize, width: usize) -> impl Iterator<Item = usize> {
        self.words.chunks_exact(self.stride()).map(move |words| digit(words, start, width))
    }
}

#[inline]
fn digit(words: &[u64], start: usize, width: usize) -> usize {
    let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
    let pair = word(start / 64) | word(start / 64 + 1) << 64;
    (pair >> (start % 64)) as usize & ((1 << width) - 1)
}
