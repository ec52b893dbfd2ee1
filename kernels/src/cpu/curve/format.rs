//! The curves' primes, and how each is cut into limbs.

use std::marker::PhantomData;

use crypto_bigint::{Odd, U192, U256, U384, U576};

use crate::cpu::lanes::{FieldLanes, Lanes};

pub const MAX_LIMBS: usize = 10;

/// An integer's limbs, least significant first.
pub type Number = [i64; MAX_LIMBS];
/// An integer's bytes, least significant first, with room to read a word at any limb.
pub type Bytes = [u8; 80];

pub trait Prime: Send + Sync + 'static {
    const BYTES: Bytes;
    const BITS: u32;
    /// c, if the prime is 2^`BITS` − c and a product is reduced by folding. Otherwise it is by Montgomery's method.
    const FOLD: Option<i64>;

    /// 1/x, or zero.
    fn invert(x: &Bytes) -> Bytes;
    /// The same in constant time.
    fn invert_secret(x: &Bytes) -> Bytes;
}

const fn padded(bytes: &[u8]) -> Bytes {
    let mut padded = [0; size_of::<Bytes>()];
    padded.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
    padded
}

macro_rules! prime {
    ($name:ident, $uint:ident, $fold:expr, $hex:expr) => {
        pub struct $name;

        impl $name {
            const P: Odd<$uint> = Odd::<$uint>::from_be_hex($hex);
        }

        impl Prime for $name {
            const BYTES: Bytes = padded(Self::P.as_ref().to_le_bytes().as_slice());
            const BITS: u32 = Self::P.as_ref().bit_width();
            const FOLD: Option<i64> = $fold;

            fn invert(x: &Bytes) -> Bytes {
                let inverse = $uint::from_le_slice(&x[..$uint::BYTES]).invert_odd_mod_vartime(&Self::P);
                padded(inverse.unwrap_or($uint::ZERO).to_le_bytes().as_slice())
            }

            fn invert_secret(x: &Bytes) -> Bytes {
                let inverse = $uint::from_le_slice(&x[..$uint::BYTES]).invert_odd_mod(&Self::P);
                padded(inverse.unwrap_or($uint::ZERO).to_le_bytes().as_slice())
            }
        }
    };
}

prime!(P192, U192, None, "fffffffffffffffffffffffffffffffeffffffffffffffff");
prime!(P256, U256, None, "ffffffff00000001000000000000000000000000ffffffffffffffffffffffff");
prime!(P25519, U256, Some(19), "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed");
prime!(
    P384,
    U384,
    None,
    "fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffeffffffff0000000000000000ffffffff"
);
prime!(
    Bls12381,
    U384,
    None,
    "1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab"
);
prime!(
    P521,
    U576,
    None,
    "00000000000001ffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
     ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
);

pub type Word<F> = <<F as Format>::Lanes as Lanes>::Word;

/// A prime in `LIMBS` limbs of base β = 2^`BITS`, on some lanes.
pub trait Format: Send + Sync + 'static {
    type Lanes: FieldLanes;
    type Prime: Prime;
    type Limbs: Copy + Send + Sync + AsRef<[Word<Self>]> + AsMut<[Word<Self>]>;

    const LANES: usize = Self::Lanes::LANES;
    const LIMBS: usize;
    const BITS: u32;

    /// The prime, in limbs below β.
    const MODULUS: Number = unpack(&Self::Prime::BYTES, Self::LIMBS, Self::BITS);
    /// The prime, in limbs within ±β/2. Most primes then have many zeros.
    const P: Number = balance(Self::MODULUS, Self::LIMBS, Self::BITS);
    /// −1/p mod β, within ±β/2.
    const INVERSE: i64 = negative_inverse(Self::P[0]) << (64 - Self::BITS) >> (64 - Self::BITS);
    /// x is held as x·R, where R = β^`STEPS`.
    const STEPS: usize = match Self::Prime::FOLD {
        Some(_) => 0,
        None => (Self::Prime::BITS + Self::Lanes::HEADROOM).div_ceil(Self::BITS) as usize,
    };

    fn repeat(word: Word<Self>) -> Self::Limbs;
}

/// The format of P on L with N limbs of `BITS` bits.
pub struct Radix<L, P, const N: usize, const BITS: u32>(PhantomData<(L, P)>);

impl<L: FieldLanes, P: Prime, const N: usize, const BITS: u32> Format for Radix<L, P, N, BITS> {
    type Lanes = L;
    type Prime = P;
    type Limbs = [L::Word; N];

    const LIMBS: usize = N;
    const BITS: u32 = BITS;

    #[inline(always)]
    fn repeat(word: L::Word) -> Self::Limbs {
        [word; N]
    }
}

/// Limbs of at most 56 bits. The top one also takes the bit above it, and no higher bit may be set.
#[inline(always)]
pub const fn unpack(bytes: &Bytes, limbs: usize, bits: u32) -> Number {
    let (mut number, mut index) = ([0; MAX_LIMBS], 0);
    while index < limbs {
        let start = index * bits as usize;
        let word = u64::from_le_bytes(*bytes.split_at(start / 8).1.first_chunk().unwrap()) >> (start % 8);
        number[index] = word as i64 & ((1 << (bits + (index == limbs - 1) as u32)) - 1);
        index += 1;
    }
    number
}

/// The bytes of a number whose limbs lie in [0, β).
#[inline(always)]
pub fn pack(number: &Number, limbs: usize, bits: u32) -> Bytes {
    let (mut bytes, mut pending) = ([0; size_of::<Bytes>()], 0);
    for (index, &limb) in number[..limbs].iter().enumerate() {
        let start = index * bits as usize;
        pending |= (limb as u64) << (start % 8);
        bytes[start / 8..][..8].copy_from_slice(&pending.to_le_bytes());
        pending >>= (start % 8 + bits as usize) / 8 * 8;
    }
    bytes
}

const fn balance(mut number: Number, limbs: usize, bits: u32) -> Number {
    let mut index = 1;
    while index < limbs {
        let borrow = (number[index - 1] + (1 << (bits - 1))) >> bits;
        number[index - 1] -= borrow << bits;
        number[index] += borrow;
        index += 1;
    }
    number
}

/// −1/odd mod 2^64. An odd number is its own inverse modulo 8, and each of Newton's steps doubles the bits.
const fn negative_inverse(odd: i64) -> i64 {
    let mut inverse = odd;
    while inverse.wrapping_mul(odd) != 1 {
        inverse = inverse.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(inverse)));
    }
    inverse.wrapping_neg()
}
