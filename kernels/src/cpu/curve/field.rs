//! What needs a field's constants or its canonical numbers: conversions, tests and inverses.
//!
//! All of it takes constant time, except where it says otherwise.

use num_bigint::BigUint;

use super::element::Element;
use super::format::{Bytes, Format, MAX_LIMBS, Number, Prime, pack, unpack};
use crate::cpu::lanes::{Lanes, MAX_LANES, Mask};
use crate::secret::words::{mask, opaque};

/// A function with `enter` around it: compiled for the lanes, once, and not inlined into every caller.
macro_rules! entered {
    ($lanes:expr, $body:expr) => {
        $lanes.enter(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use entered;

/// The lanes for which `test` holds.
#[inline(always)]
pub fn lanes_where<F: Format>(mut test: impl FnMut(usize) -> bool) -> Mask {
    (0..F::LANES).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

pub struct Field<F: Format> {
    pub lanes: F::Lanes,
    pub zero: Element<F>,
    pub one: Element<F>,
    /// The numbers 1, R² and R³. As elements they are 1/R, R and R².
    scales: [Element<F>; 3],
}

impl<F: Format> Field<F> {
    pub fn new(lanes: F::Lanes) -> Self {
        let p = BigUint::from_bytes_le(&F::Prime::BYTES);
        let power = |k: usize| {
            let number = Self::number(&((BigUint::from(1u8) << (k * F::STEPS * F::BITS as usize)) % &p));
            Self::from_numbers(lanes, &[number; MAX_LANES])
        };
        Self { lanes, zero: Element::zero(lanes), one: power(1), scales: [0, 2, 3].map(power) }
    }

    fn number(value: &BigUint) -> Number {
        let mut bytes = value.to_bytes_le();
        bytes.resize(size_of::<Bytes>(), 0);
        unpack(&bytes.try_into().expect("the length was set"), F::LIMBS, F::BITS)
    }

    fn from_numbers(lanes: F::Lanes, numbers: &[Number; MAX_LANES]) -> Element<F> {
        entered!(lanes, Element::from_limbs(lanes, numbers).reduced())
    }

    /// The number in [0, p) that each lane holds, without the division by R.
    fn numbers(&self, x: &Element<F>) -> [Number; MAX_LANES] {
        let mut numbers = entered!(self.lanes, x.reduced().to_limbs());
        for number in &mut numbers[..F::LANES] {
            // From (−2p, 2p) to [−p, p), and then to [0, p).
            let negative = Self::add_modulus(number, 0);
            let negative = Self::add_modulus(number, opaque(negative & 2) as i64 - 1);
            Self::add_modulus(number, opaque(negative & 1) as i64);
        }
        numbers
    }

    /// Adds a multiple of p, and does the carries. Returns all ones if the sum is negative, and else zero.
    #[inline(always)]
    fn add_modulus(x: &mut Number, multiple: i64) -> u64 {
        let mut carry = 0;
        for (limb, p) in x[..F::LIMBS].iter_mut().zip(F::MODULUS) {
            let digit = *limb + multiple * p + carry;
            (*limb, carry) = (digit & ((1 << F::BITS) - 1), digit >> F::BITS);
        }
        x[F::LIMBS - 1] += carry << F::BITS;
        mask(carry < 0)
    }

    /// A number below p, in every lane.
    pub fn constant(&self, value: &BigUint) -> Element<F> {
        Self::from_numbers(self.lanes, &[Self::number(value); MAX_LANES]).times(&self.scales[1])
    }

    /// The elements, and the lanes whose number is below p. The others become zero. No number is wider than p's bytes.
    pub fn read(&self, bytes: &[Bytes; MAX_LANES]) -> (Element<F>, Mask) {
        let mut numbers = [[0; MAX_LIMBS]; MAX_LANES];
        let canonical = lanes_where::<F>(|lane| {
            let number = unpack(&bytes[lane], F::LIMBS, F::BITS);
            let below = Self::add_modulus(&mut { number }, -1);
            numbers[lane] = number.map(|limb| limb & below as i64);
            below != 0
        });
        (Self::from_numbers(self.lanes, &numbers).times(&self.scales[1]), canonical)
    }

    /// Each lane's element as a number below p.
    pub fn write(&self, x: &Element<F>) -> [Bytes; MAX_LANES] {
        let numbers = self.plain(x);
        let mut bytes = [[0; size_of::<Bytes>()]; MAX_LANES];
        (0..F::LANES).for_each(|lane| bytes[lane] = pack(&numbers[lane], F::LIMBS, F::BITS));
        bytes
    }

    fn plain(&self, x: &Element<F>) -> [Number; MAX_LANES] {
        if F::STEPS == 0 { self.numbers(x) } else { self.numbers(&x.times(&self.scales[0])) }
    }

    pub fn is_odd(&self, x: &Element<F>) -> Mask {
        let numbers = self.plain(x);
        lanes_where::<F>(|lane| numbers[lane][0] & 1 == 1)
    }

    /// Variable time.
    #[inline(always)]
    pub fn is_zero(&self, x: &Element<F>) -> Mask {
        match x.may_be_zero() {
            0 => 0,
            _ => self.vanishes(x),
        }
    }

    /// [`Element::vanishes`], not inlined.
    pub fn vanishes(&self, x: &Element<F>) -> Mask {
        entered!(self.lanes, x.reduced().vanishes())
    }

    /// 1/x, with one inversion for all lanes. Variable time.
    ///
    /// # Panics
    /// If a lane is zero.
    pub fn invert(&self, x: &Element<F>) -> Element<F> {
        self.invert_by(x, |x| Some(F::Prime::invert(x)).filter(|&it| it != [0; _]).expect("a denominator is zero"))
    }

    /// The same in constant time. No lane may be zero.
    pub fn invert_secret(&self, x: &Element<F>) -> Element<F> {
        self.invert_by(x, F::Prime::invert_secret)
    }

    fn invert_by(&self, x: &Element<F>, invert: fn(&Bytes) -> Bytes) -> Element<F> {
        entered!(self.lanes, {
            // In each lane, the product of all lanes, and that of the other lanes times R².
            let (mut all, mut others) = (*x, self.scales[2]);
            for level in 0..F::LANES.ilog2() {
                let neighbours = all.exchanged(1 << level);
                (all, others) = (all.times(&neighbours), others.times(&neighbours));
            }
            let inverse = unpack(&invert(&pack(&self.numbers(&all)[0], F::LIMBS, F::BITS)), F::LIMBS, F::BITS);
            Self::from_numbers(self.lanes, &[inverse; MAX_LANES]).times(&others)
        })
    }

    /// The inverses, at three products each, by Montgomery's trick. No element may be zero.
    pub fn invert_all(&self, elements: &[Element<F>], invert: fn(&Self, &Element<F>) -> Element<F>) -> Vec<Element<F>> {
        let (mut inverses, mut running) = (Vec::with_capacity(elements.len()), self.one);
        for x in elements {
            inverses.push(running);
            running *= x;
        }
        running = invert(self, &running);
        for (earlier, x) in inverses.iter_mut().zip(elements).rev() {
            *earlier *= &running;
            running *= x;
        }
        inverses
    }
}
