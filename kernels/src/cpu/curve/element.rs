//! A field element in each lane.
//!
//! Sums and differences are not reduced. An element's *weight* is the number of reduced elements that were added or
//! subtracted to make it. The weights of two factors multiply to at most 4, and an element that is reduced or taken from
//! a product weighs at most 8. Weights do not depend on the data, and the unit tests carry them along and assert this.

use std::mem::MaybeUninit;
use std::ops::{Add, MulAssign, Neg, Sub};

use super::format::{Format, MAX_LIMBS, Number, Prime};
use super::product::{carry, product, shrink};
use crate::cpu::lanes::{FieldLanes, Lanes, MAX_LANES, Mask};
use crate::cpu::secret::Sheet;
use crate::cpu::unrolled::unrolled;

pub struct Element<F: Format> {
    lanes: F::Lanes,
    limbs: F::Limbs,
    #[cfg(test)]
    weight: u32,
}

impl<F: Format> Clone for Element<F> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<F: Format> Copy for Element<F> {}

impl<F: Format> Element<F> {
    /// The limbs are reduced.
    #[inline(always)]
    fn new(lanes: F::Lanes, limbs: F::Limbs) -> Self {
        Self {
            lanes,
            limbs,
            #[cfg(test)]
            weight: 1,
        }
    }

    #[inline(always)]
    pub fn zero(lanes: F::Lanes) -> Self {
        Self::new(lanes, F::repeat(lanes.constant(0)))
    }

    /// The element with these limbs in each lane, which must be those of a reduced element.
    #[inline(always)]
    pub fn from_limbs(lanes: F::Lanes, numbers: &[Number; MAX_LANES]) -> Self {
        let mut element = Self::zero(lanes);
        for (i, limb) in element.limbs.as_mut().iter_mut().enumerate() {
            let mut bits = [0; MAX_LANES];
            for lane in 0..F::LANES {
                bits[lane] = F::Lanes::to_bits(numbers[lane][i]);
            }
            *limb = lanes.load(&bits);
        }
        element
    }

    /// Each lane's limbs.
    #[inline(always)]
    pub fn to_limbs(self) -> [Number; MAX_LANES] {
        let mut numbers = [[0; MAX_LIMBS]; MAX_LANES];
        for (i, &limb) in self.limbs.as_ref().iter().enumerate() {
            let mut bits = [0; MAX_LANES];
            self.lanes.store(limb, &mut bits);
            for lane in 0..F::LANES {
                numbers[lane][i] = F::Lanes::from_bits(bits[lane]);
            }
        }
        numbers
    }

    /// Exchanges the lanes whose indices differ by `bit`.
    #[inline(always)]
    pub fn exchanged(mut self, bit: usize) -> Self {
        for limb in self.limbs.as_mut() {
            let mut bits = [0; MAX_LANES];
            self.lanes.store(*limb, &mut bits);
            *limb = self.lanes.load(&std::array::from_fn::<_, MAX_LANES, _>(|lane| bits[(lane ^ bit) % MAX_LANES]));
        }
        self
    }

    #[inline(always)]
    pub fn times(&self, other: &Self) -> Self {
        let mut result = Self::zero(self.lanes);
        result.set_product(self, other);
        result
    }

    #[inline(always)]
    pub fn square(&self) -> Self {
        let mut result = Self::zero(self.lanes);
        result.multiply::<true>(Some(self), None, None);
        result
    }

    /// self·other − term, reduced.
    #[inline(always)]
    pub fn times_minus(&self, other: &Self, term: &Self) -> Self {
        let mut result = Self::zero(self.lanes);
        result.multiply::<false>(Some(self), Some(other), Some(term));
        result
    }

    /// self² − term, reduced.
    #[inline(always)]
    pub fn square_minus(&self, term: &Self) -> Self {
        let mut result = Self::zero(self.lanes);
        result.multiply::<true>(Some(self), None, Some(term));
        result
    }

    #[inline(always)]
    pub fn set_product(&mut self, a: &Self, b: &Self) {
        self.multiply::<false>(Some(a), Some(b), None);
    }

    #[inline(always)]
    pub fn square_in_place(&mut self) {
        self.multiply::<true>(None, None, None);
    }

    /// Becomes a·b − term, where a factor that is not given is `self`. In the inner loops the result goes straight to
    /// its place, because a copy of an element takes a tenth of a product's time.
    #[inline(always)]
    fn multiply<const SQUARE: bool>(&mut self, a: Option<&Self>, b: Option<&Self>, term: Option<&Self>) {
        let lanes = self.lanes;
        lanes.enter(
            #[inline(always)]
            move || {
                let a = a.unwrap_or(self);
                let b = if SQUARE { a } else { b.unwrap_or(self) };
                #[cfg(test)]
                assert!(a.weight * b.weight <= 4 && term.is_none_or(|term| term.weight <= 8));
                let mut digits = product::<F, SQUARE>(lanes, &a.limbs, &b.limbs);
                if let Some(term) = term {
                    unrolled!(i < F::LIMBS => digits.as_mut()[i] = digits.as_ref()[i] - term.limbs.as_ref()[i]);
                    shrink::<F>(lanes, &mut digits);
                }
                // Unsigned lanes do a factor's carries when they take it.
                let carried = F::Lanes::SIGNED || F::Prime::FOLD.is_some() || term.is_some();
                *self = Self::new(lanes, if carried { carry::<F>(lanes, &digits) } else { digits });
            },
        );
    }

    #[inline(always)]
    pub fn reduced(mut self) -> Self {
        #[cfg(test)]
        assert!(self.weight <= 8);
        shrink::<F>(self.lanes, &mut self.limbs);
        Self::new(self.lanes, carry::<F>(self.lanes, &self.limbs))
    }

    #[inline(always)]
    pub fn twice(self) -> Self {
        self + self
    }

    /// `other` in the lanes of the mask, and `self` in the rest.
    #[inline(always)]
    pub fn or_in(mut self, mask: Mask, other: &Self) -> Self {
        let (x, y) = (self.limbs.as_mut(), other.limbs.as_ref());
        unrolled!(i < F::LIMBS => x[i] = self.lanes.blend(mask, y[i], x[i]));
        #[cfg(test)]
        (self.weight = self.weight.max(other.weight));
        self
    }

    #[inline(always)]
    pub fn negated_in(self, mask: Mask) -> Self {
        self.or_in(mask, &-self)
    }

    /// The lanes in which every limb is zero. Other multiples of p do not count.
    #[inline(always)]
    pub fn blank(&self) -> Mask {
        let mut any = self.limbs.as_ref()[0];
        unrolled!(i < F::LIMBS => any = self.lanes.either(any, self.limbs.as_ref()[i]));
        self.lanes.zeros(any)
    }

    /// The lanes that hold a multiple of p, and by chance about 2^10/β of the others.
    ///
    /// If x = k·p, then |k| < 64 and the lowest limb gives 64 − k = (64p − x)/p mod β.
    #[inline(always)]
    pub fn may_be_zero(&self) -> Mask {
        let lanes = self.lanes;
        let k = lanes.low_product(self.limbs.as_ref()[0] - lanes.constant(64 * F::P[0]), F::INVERSE, F::BITS);
        lanes.zeros(lanes.split(k, 10).1)
    }

    /// The lanes that hold a multiple of p, exactly and in constant time. The weight is at most 4.
    ///
    /// If x = k·p, then |k| < 16, and the lowest limb gives k as above. No other k can make x − k·p zero.
    #[inline(always)]
    pub fn vanishes(&self) -> Mask {
        #[cfg(test)]
        assert!(self.weight <= 4);
        let (lanes, x, bias) = (self.lanes, self.limbs.as_ref(), if F::Lanes::BALANCED { 0 } else { 16 });
        let biased = lanes.low_product(x[0] - lanes.constant(bias * F::P[0]), F::INVERSE, F::BITS);
        let minus_k = lanes.split(biased, 5).0 - lanes.constant(bias);
        let (mut any, mut carry) = (lanes.constant(0), lanes.constant(0));
        unrolled!(i < F::LIMBS => {
            let mut digit = if F::P[i] == 0 { x[i] } else { lanes.minus_multiple(x[i], minus_k, -F::P[i]) };
            if i > 0 {
                digit = digit + carry;
            }
            if i + 1 < F::LIMBS {
                (digit, carry) = lanes.split(digit, F::BITS);
            }
            any = if i > 0 { lanes.either(any, digit) } else { digit };
        });
        lanes.zeros(any)
    }

    /// A coordinate of a sheet's rows, from row `first` on.
    #[inline(always)]
    pub fn read(lanes: F::Lanes, sheet: &Sheet, coordinate: usize, first: usize) -> Self {
        let mut element = Self::zero(lanes);
        unrolled!(i < F::LIMBS => element.limbs.as_mut()[i] = sheet.load(lanes, coordinate * F::LIMBS + i, first));
        element
    }

    #[inline(always)]
    pub fn write(&self, sheet: &mut Sheet, coordinate: usize, first: usize) {
        #[cfg(test)]
        assert!(self.weight == 1);
        unrolled!(i < F::LIMBS => sheet.store(self.lanes, coordinate * F::LIMBS + i, first, self.limbs.as_ref()[i]));
    }

    /// Reads row i into lane i. A row is the limbs of C reduced elements.
    #[inline(always)]
    pub fn gather<const C: usize>(lanes: F::Lanes, rows: &[&[u64]; MAX_LANES]) -> [Self; C] {
        let mut elements = [Self::zero(lanes); C];
        unrolled!(tile < (C * F::LIMBS).div_ceil(F::LANES) => {
            let start = (tile * F::LANES).min(C * F::LIMBS - F::LANES);
            let mut matrix = [lanes.constant(0); MAX_LANES];
            unrolled!(lane < F::LANES => matrix[lane] = lanes.load(&rows[lane][..C * F::LIMBS][start..]));
            lanes.transpose(&mut matrix);
            unrolled!(j < F::LANES => elements[(start + j) / F::LIMBS].limbs.as_mut()[(start + j) % F::LIMBS] = matrix[j]);
        });
        elements
    }

    /// Writes lane i to the whole of row i. There may be fewer rows than lanes.
    #[inline(always)]
    pub fn scatter<'a, const C: usize>(elements: &[Self; C], rows: impl Iterator<Item = &'a mut [MaybeUninit<u64>]>) {
        #[cfg(test)]
        assert!(elements.iter().all(|element| element.weight == 1));
        let lanes = elements[0].lanes;
        let mut words = [[0; 2 * MAX_LIMBS]; MAX_LANES];
        unrolled!(tile < (C * F::LIMBS).div_ceil(F::LANES) => {
            let start = (tile * F::LANES).min(C * F::LIMBS - F::LANES);
            let mut matrix = [lanes.constant(0); MAX_LANES];
            unrolled!(j < F::LANES => matrix[j] = elements[(start + j) / F::LIMBS].limbs.as_ref()[(start + j) % F::LIMBS]);
            lanes.transpose(&mut matrix);
            unrolled!(lane < F::LANES => lanes.store(matrix[lane], &mut words[lane][start..]));
        });
        for (lane, row) in rows.enumerate() {
            for (slot, &word) in row[..C * F::LIMBS].iter_mut().zip(&words[..F::LANES][lane]) {
                slot.write(word);
            }
        }
    }
}

impl<F: Format> MulAssign<&Self> for Element<F> {
    #[inline(always)]
    fn mul_assign(&mut self, other: &Self) {
        self.multiply::<false>(None, Some(other), None);
    }
}

macro_rules! limbwise {
    ($trait:ident, $method:ident) => {
        impl<F: Format> $trait for Element<F> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                let (x, y) = (self.limbs.as_mut(), other.limbs.as_ref());
                unrolled!(i < F::LIMBS => x[i] = x[i].$method(y[i]));
                #[cfg(test)]
                (self.weight = self.weight.saturating_add(other.weight));
                self
            }
        }
    };
}

limbwise!(Add, add);
limbwise!(Sub, sub);

impl<F: Format> Neg for Element<F> {
    type Output = Self;

    #[inline(always)]
    fn neg(mut self) -> Self {
        let x = self.limbs.as_mut();
        unrolled!(i < F::LIMBS => x[i] = self.lanes.constant(0) - x[i]);
        self
    }
}
