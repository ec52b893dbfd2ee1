//! A column of secret numbers: how one is made, cut and read.

mod algebra;

use std::borrow::Borrow;
use std::fmt;
use std::ops::Range;

use num_bigint::BigUint;
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::wiping::Wiped;
use super::{Permutation, Randomness, Ring, SecretBytes, words};

/// A draw has so many bits more than the modulus, so its residue is within 2^−128 of uniform.
const SPARE_BITS: usize = 128;
/// A thread takes rows of about so many words at a time.
const TASK_WORDS: usize = 1 << 12;

/// Residues in a [`Ring`], all below 2^`bits` for a public bound. They are wiped when dropped, and never printed. Only
/// a sealed stage may serialise them.
#[derive(Clone)]
pub struct Secrets {
    ring: Ring,
    bits: usize,
    words: Wiped<u64>,
}

impl Secrets {
    /// Row i is the residue of what `make` writes, given i, to a number of `bits` bits. Each word must be written.
    fn reduced(ring: &Ring, rows: usize, bits: usize, make: impl Fn(usize, &mut [u64]) + Sync) -> Self {
        let wide = bits.max(1).div_ceil(64);
        Self::generate(ring, rows, bits, wide + ring.scratch_words(), &|index, row, scratch| {
            let (value, scratch) = scratch.split_at_mut(wide);
            make(index, value);
            if bits >= ring.bits() {
                ring.reduce(value, scratch);
            }
            words::assign(row, value);
        })
    }

    /// `make` gets a row's index, the row, and scratch. The bound is cut to the ring's.
    fn generate(ring: &Ring, rows: usize, bits: usize, scratch_words: usize, make: &MakeRow) -> Self {
        let bits = bits.clamp(1, ring.bits());
        let (stride, task) = (bits.div_ceil(64), task_rows(ring));
        let mut words = Wiped::zeros(rows * stride);
        words.par_chunks_mut(task * stride).enumerate().for_each(|(index, words)| {
            let mut scratch = Wiped::zeros(scratch_words);
            words.chunks_exact_mut(stride).zip(index * task..).for_each(|(row, index)| make(index, row, &mut scratch));
        });
        Self { ring: ring.clone(), bits, words }
    }

    pub fn zeros(ring: &Ring, rows: usize) -> Self {
        Self { ring: ring.clone(), bits: 1, words: Wiped::zeros(rows) }
    }

    /// Uniform residues.
    pub fn random(ring: &Ring, rows: usize, randomness: &mut Randomness) -> Self {
        Self::random_bits(ring, rows, ring.bits() + SPARE_BITS, randomness)
    }

    /// Uniform among the residues other than zero.
    pub fn random_nonzero(ring: &Ring, rows: usize, randomness: &mut Randomness) -> Self {
        let mut column = Self::random(ring, rows, randomness);
        // A zero is drawn again, which says nothing of the values that are kept.
        for row in column.words.chunks_exact_mut(ring.words().len()) {
            while words::is_zero(row) {
                row.copy_from_slice(&Self::random(ring, 1, randomness).words);
            }
        }
        column
    }

    /// The residues of uniform numbers below 2^`bits`.
    pub fn random_bits(ring: &Ring, rows: usize, bits: usize, randomness: &mut Randomness) -> Self {
        let width = bits.div_ceil(8);
        let bytes = randomness.bytes(rows * width);
        Self::reduced(ring, rows, bits, |index, value| {
            words::read(value, &bytes.expose()[index * width..][..width]);
            value[value.len() - 1] &= u64::MAX >> (bits.wrapping_neg() % 64);
        })
    }

    /// The residues of big-endian numbers of `width` bytes each.
    ///
    /// # Panics
    /// If the last is cut short.
    pub fn from_be_bytes(ring: &Ring, bytes: &[u8], width: usize) -> Self {
        assert!(width > 0 && bytes.len().is_multiple_of(width), "the bytes are not whole numbers");
        let read = |index: usize, value: &mut [u64]| words::read(value, &bytes[index * width..][..width]);
        Self::reduced(ring, bytes.len() / width, 8 * width, read)
    }

    /// One row, whose bound is the length of the value.
    pub fn from_public(ring: &Ring, value: &BigUint) -> Self {
        let digits = value.to_u64_digits();
        Self::reduced(ring, 1, value.bits() as usize, |_, value| words::assign(value, &digits))
    }

    /// # Panics
    /// If `width` bytes are too few for the bound.
    pub fn to_be_bytes(&self, width: usize) -> SecretBytes {
        assert!(self.bits <= 8 * width, "the numbers may be wider than {width} bytes");
        let mut bytes = SecretBytes::zeros(self.rows() * width);
        let rows = bytes.expose_mut().par_chunks_mut(width).with_min_len(task_rows(&self.ring));
        rows.enumerate().for_each(|(index, bytes)| words::write(self.row(index), bytes));
        bytes
    }

    /// For numbers that are public from now on. Variable time.
    pub fn reveal(&self) -> Vec<BigUint> {
        let width = self.bits.div_ceil(8);
        self.to_be_bytes(width).expose().par_chunks(width).map(BigUint::from_bytes_be).collect()
    }

    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Every row is below 2^`bits`.
    pub fn bits(&self) -> usize {
        self.bits
    }

    pub fn rows(&self) -> usize {
        self.words.len() / self.stride()
    }

    /// The words in a row.
    pub(crate) fn stride(&self) -> usize {
        self.bits.div_ceil(64)
    }

    /// A column of one row has it at every index.
    #[inline]
    pub(crate) fn row(&self, index: usize) -> &[u64] {
        let stride = self.stride();
        if self.words.len() == stride { &self.words } else { &self.words[index * stride..][..stride] }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let words = self.words[rows.start * self.stride()..rows.end * self.stride()].to_vec();
        Self { ring: self.ring.clone(), bits: self.bits, words: Wiped::new(words) }
    }

    /// The rows of all the columns, in turn.
    ///
    /// # Panics
    /// If there are none, or their rings differ.
    pub fn concat(columns: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        let columns = Vec::from_iter(columns);
        let columns = Vec::<&Self>::from_iter(columns.iter().map(Borrow::borrow));
        let ring = common_ring(&columns).clone();
        let bits = columns.iter().fold(1, |bits, column| column.bits.max(bits));
        let mut words = Wiped::zeros(columns.iter().map(|column| column.rows()).sum::<usize>() * bits.div_ceil(64));
        let rows = columns.iter().flat_map(|column| column.words.chunks_exact(column.stride()));
        words.chunks_exact_mut(bits.div_ceil(64)).zip(rows).for_each(|(target, row)| words::assign(target, row));
        Self { ring, bits, words }
    }

    /// As [`Permutation::apply`].
    pub fn permuted(&self, permutation: &Permutation) -> Self {
        self.rearranged(|bytes, width| permutation.apply(bytes, width))
    }

    /// As [`Permutation::apply_inverse`].
    pub fn unpermuted(&self, permutation: &Permutation) -> Self {
        self.rearranged(|bytes, width| permutation.apply_inverse(bytes, width))
    }

    fn rearranged(&self, rearrange: impl FnOnce(&mut [u8], usize)) -> Self {
        let width = 8 * self.stride();
        let mut bytes = self.to_be_bytes(width);
        rearrange(bytes.expose_mut(), width);
        Self::restored(&self.ring, self.bits, &bytes)
    }

    /// From the whole words of a column's rows, big-endian.
    fn restored(ring: &Ring, bits: usize, bytes: &SecretBytes) -> Self {
        let (bytes, width) = (bytes.expose(), 8 * bits.div_ceil(64));
        let read = |index: usize, row: &mut [u64], _: &mut [u64]| words::read(row, &bytes[index * width..][..width]);
        Self::generate(ring, bytes.len() / width, bits, 0, &read)
    }
}

type MakeRow<'a> = dyn Fn(usize, &mut [u64], &mut [u64]) + Sync + 'a;

fn task_rows(ring: &Ring) -> usize {
    TASK_WORDS / ring.words().len()
}

fn common_ring<'a>(columns: &[&'a Secrets]) -> &'a Ring {
    assert!(columns.iter().all(|column| column.ring == columns[0].ring), "the columns are in different rings");
    &columns.first().expect("there is a column").ring
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "<{} secrets of {} bits>", self.rows(), self.bits)
    }
}

impl Serialize for Secrets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.ring, self.bits, self.to_be_bytes(8 * self.stride())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Secrets {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (ring, bits, bytes) = <(Ring, usize, SecretBytes)>::deserialize(deserializer)?;
        if !(1..=ring.bits()).contains(&bits) || !bytes.expose().len().is_multiple_of(8 * bits.div_ceil(64)) {
            return Err(de::Error::custom("a column of secrets has the wrong size"));
        }
        Ok(Self::restored(&ring, bits, &bytes))
    }
}
