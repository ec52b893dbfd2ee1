//! GT as a group of its own: its encoding, and products of powers.

use blst::*;
use rayon::prelude::*;

use super::Gt;
use crate::Exponents;
use crate::secret::words;

impl Gt {
    /// Fp12 is Fp2[w]/(w^6 − u − 1), and Fp2 is Fp[u]/(u² + 1). The encoding has the coefficients of 1, u, w, u·w, …,
    /// u·w^5, each as 48 big-endian bytes.
    pub const BYTES: usize = 576;

    pub fn encode(&self) -> [u8; Self::BYTES] {
        self.0.to_bendian()
    }

    /// Nothing unless the bytes are the canonical encoding of a member.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let element = Self::decode_member(bytes.try_into().ok()?);
        (element.encode() == bytes && element.0.in_group()).then_some(element)
    }

    /// In constant time, for bytes that are known to encode a member.
    pub fn decode_member(bytes: &[u8; Self::BYTES]) -> Self {
        let mut element = blst_fp12::default();
        for (index, coefficient) in bytes.as_chunks::<48>().0.iter().enumerate() {
            let place = &mut element.fp6[index / 2 % 2].fp2[index / 4].fp[index % 2];
            // SAFETY: blst reads 48 bytes.
            unsafe { blst_fp_from_bendian(place, coefficient.as_ptr()) };
        }
        Self(element)
    }

    pub fn inverse(mut self) -> Self {
        // SAFETY: it is a reference. A member's conjugate is its inverse.
        unsafe { blst_fp12_conjugate(&mut self.0) };
        self
    }

    fn squared(self, times: usize) -> Self {
        (0..times).fold(self, |x, _| {
            let mut square = x;
            // SAFETY: both are references.
            unsafe { blst_fp12_cyclotomic_sqr(&mut square.0, &x.0) };
            square
        })
    }

    /// ∏ bases_i^exponents_i by Pippenger's method, in variable time.
    pub fn multi_power(bases: &[&Gt], exponents: &Exponents) -> Self {
        let cost = |&width: &usize| exponents.bits().div_ceil(width) * (bases.len() + (1 << width));
        let width = (1..=12).min_by_key(cost).expect("there are widths");
        let times = |x: Option<Gt>, y: Option<Gt>| x.zip(y).map(|(x, y)| x * y).or(x).or(y);
        let window = |index: usize| {
            let mut buckets = vec![None; 1 << width];
            for (&&base, digit) in bases.iter().zip(exponents.digits(index * width, width)).filter(|(_, d)| *d > 0) {
                buckets[digit] = times(buckets[digit], Some(base));
            }
            let (mut running, mut total) = (None, None);
            for &bucket in buckets[1..].iter().rev() {
                running = times(running, bucket);
                total = times(total, running);
            }
            total
        };
        let windows: Vec<_> = (0..exponents.bits().div_ceil(width)).into_par_iter().map(window).collect();
        let total = windows.into_iter().rfold(None, |high, low| times(high.map(|x: Gt| x.squared(width)), low));
        total.unwrap_or_else(Self::identity)
    }

    /// ∏ base^exponent in constant time, for big-endian exponents of one length.
    pub fn secret_multi_power(terms: &[(Gt, &[u8])]) -> Self {
        let table = |(base, _): &(Gt, &[u8])| {
            Vec::from_iter(std::iter::successors(Some(Self::identity()), |&x| Some(x * *base)).take(16))
        };
        let (tables, mut product) = (Vec::from_iter(terms.iter().map(table)), Self::identity());
        for digit in 0..terms.first().map_or(0, |(_, exponent)| 2 * exponent.len()) {
            product = product.squared(4);
            for (table, (_, exponent)) in tables.iter().zip(terms) {
                product = product * Self::choose(table, exponent[digit / 2] >> (4 - digit % 2 * 4) & 15);
            }
        }
        product
    }

    /// Reads every entry.
    fn choose(table: &[Gt], wanted: u8) -> Self {
        let mut chosen = Self::identity();
        for (entry, index) in table.iter().zip(0..) {
            let mask = words::mask(index == wanted);
            for place in 0..12 {
                let (i, j, k) = (place / 6, place / 2 % 3, place % 2);
                let limbs = chosen.0.fp6[i].fp2[j].fp[k].l.iter_mut().zip(entry.0.fp6[i].fp2[j].fp[k].l);
                limbs.for_each(|(limb, other)| *limb ^= (*limb ^ other) & mask);
            }
        }
        chosen
    }
}
