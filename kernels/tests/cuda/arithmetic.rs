//! The kernels against num-bigint.

use num_bigint::BigUint;
use num_traits::One;
use proofmill_kernels::{Group, Row};
use rand::{Rng, RngExt};

use crate::common::{
    all_ones_group, check_chain_shapes, check_chains, check_products, random_bits, random_group, seeded, sparse_group,
};
use crate::scenario::{BOTH_ORDERS, gpu};

pub const SIZE_CLASSES: [u64; 5] = [512, 1024, 2048, 3072, 4096];

/// The modulus 2^bits − 1 for a multiple of 64 bits. 641 divides it once, and has elements of order 5.
fn full_group(bits: u64) -> Group {
    let p = (BigUint::one() << bits) - 1u32;
    (1..641u32).find_map(|i| Group::modp(p.clone(), 5u32.into(), &p / 641u32 * i + 1u32).ok()).unwrap()
}

/// A number below 2^bits in which runs of limbs, as long as those of a lane or longer, are all zeros or all ones.
fn streaky(bits: u64, rng: &mut impl Rng) -> BigUint {
    let mut limbs = Vec::new();
    while limbs.len() < bits as usize / 32 {
        let limb = [0, !0, 0, !0, 1, 1 << 31, rng.random()][rng.random_range(0..7)];
        let length = if limb == 0 || limb == !0 { rng.random_range(1..48) } else { 1 };
        limbs.extend(std::iter::repeat_n(limb, length));
    }
    BigUint::from_slice(&limbs[..bits as usize / 32])
}

scenario!(products_are_right_in_and_around_every_size_class, BOTH_ORDERS, || {
    let (gpu, rng) = (gpu(), &mut seeded(1));
    let around = SIZE_CLASSES.into_iter().flat_map(|bits| [bits - 128, bits - 8, bits - 1, bits, bits + 1]);
    for bits in around.chain([8, 33, 128, 255]).filter(|&bits| bits <= Group::MAX_BITS) {
        let group = random_group(bits, rng);
        check_products(&*gpu.arithmetic(&group).unwrap(), &group, rng);
    }
});

scenario!(products_are_right_for_extreme_moduli, BOTH_ORDERS, || {
    let (gpu, rng) = (gpu(), &mut seeded(2));
    let extreme = |bits| [full_group(bits), all_ones_group(bits - 1), sparse_group(bits)];
    for group in SIZE_CLASSES.into_iter().flat_map(extreme).chain([all_ones_group(3)]) {
        check_products(&*gpu.arithmetic(&group).unwrap(), &group, rng);
    }
});

// The kernels see x·R, so it is there that the operands and the results must be awkward.
scenario!(carries_cross_whole_lanes, [""], || {
    let (gpu, rng) = (gpu(), &mut seeded(3));
    for bits in SIZE_CLASSES {
        for group in [random_group(bits, rng), full_group(bits), sparse_group(bits)] {
            let p = group.modulus();
            let unscale = (BigUint::one() << bits).modinv(p).unwrap();
            let invertible = |_| random_bits(bits, rng).modinv(p);
            let factor = (0..).find_map(invertible).unwrap();
            let inverse = factor.modinv(p).unwrap();
            let awkward = (0..).map(|_| streaky(bits, rng) * &unscale % p);
            let awkward: Vec<_> = awkward.filter(|value| *value != BigUint::ZERO).take(100).collect();
            let quotients = awkward.iter().map(|value| value * &inverse % p).collect();

            let row = Row::new;
            let chains = |i| [vec![row(0, i), row(0, (i + 1) % 100)], vec![row(1, i), row(2, 0)]];
            let chains: Vec<_> = (0..100).flat_map(chains).collect();
            let (arithmetic, sources) = (gpu.arithmetic(&group).unwrap(), [awkward, quotients, vec![factor]]);
            check_chains(&*arithmetic, &group, &sources, &chains, 0);
            check_chains(&*arithmetic, &group, &sources, &chains, 1);
        }
    }
});

scenario!(chains_of_every_shape_are_right, BOTH_ORDERS, || {
    let (gpu, rng) = (gpu(), &mut seeded(4));
    for bits in SIZE_CLASSES {
        let group = random_group(bits, rng);
        check_chain_shapes(&*gpu.arithmetic(&group).unwrap(), &group, rng);
    }
});

scenario!(every_source_and_the_edges_of_a_block_are_reached, BOTH_ORDERS, || {
    let (gpu, rng) = (gpu(), &mut seeded(5));
    for bits in [512, 1024] {
        let group = random_group(bits, rng);
        let arithmetic = gpu.arithmetic(&group).unwrap();
        for count in [63, 64, 127, 128, 129] {
            let mut source = |_| (0..count).map(|_| random_bits(bits - 1, rng)).collect();
            let sources: Vec<_> = (0..Row::MAX_SOURCES).map(&mut source).collect();
            let chain = |i| vec![Row::new(i % Row::MAX_SOURCES, i), Row::new(Row::MAX_SOURCES - 1, count - 1 - i)];
            check_chains(&*arithmetic, &group, &sources, &(0..count).map(chain).collect::<Vec<_>>(), 1);
        }
    }
});
