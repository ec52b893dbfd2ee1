// Cases that every back end must pass, with num-bigint as the oracle. The CPU unit tests `include!` this file.

use num_bigint::BigUint;
use num_traits::One;
use proofmill_kernels::{Arithmetic, Chains, Column, Group, Row};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};

pub fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn random_bits(bits: u64, rng: &mut impl Rng) -> BigUint {
    let mut bytes = vec![0; bits.div_ceil(8) as usize];
    rng.fill_bytes(&mut bytes);
    BigUint::from_bytes_le(&bytes) >> (8 * bytes.len() as u64 - bits)
}

/// A group whose modulus has `bits` bits, at least 8, and is random: p = 7k with k prime to 7, and g of order 3.
pub fn random_group(bits: u64, rng: &mut impl Rng) -> Group {
    loop {
        let k = (random_bits(bits, rng) | BigUint::one() << (bits - 1)) / 7u32;
        // g is 1 modulo k and 2 modulo 7.
        let g = (1..7u32).map(|i| &k * i + 1u32).find(|g| g % 7u32 == BigUint::from(2u32));
        match g.map(|g| Group::modp(&k * 7u32, 3u32.into(), g)) {
            Some(Ok(group)) if group.modulus().bits() == bits => return group,
            _ => {}
        }
    }
}

/// The modulus 2^bits − 1, for `bits` with an odd factor q > 1, the order of 2^(bits/q).
pub fn all_ones_group(bits: u64) -> Group {
    let twos = bits.trailing_zeros();
    let p = (BigUint::one() << bits) - 1u32;
    Group::modp(p, (bits >> twos).into(), BigUint::one() << (1u64 << twos)).unwrap()
}

/// The modulus 2^(bits − 1) + 1, for `bits` − 1 with an odd factor.
pub fn sparse_group(bits: u64) -> Group {
    let twos = (bits - 1).trailing_zeros();
    let p = (BigUint::one() << (bits - 1)) + 1u32;
    Group::modp(p, ((bits - 1) >> twos).into(), BigUint::one() << (2u64 << twos)).unwrap()
}

/// Values from 1 to p − 1 that provoke carries, and some random ones.
pub fn awkward_values(p: &BigUint, rng: &mut impl Rng) -> Vec<BigUint> {
    let bit = |index: u64| BigUint::one() << index;
    let top = p.bits() - 1;
    let mut values = vec![bit(0), bit(1), p - 1u32, p - 2u32, p >> 1, bit(top), bit(top) - 1u32];
    values.push(bit(rng.random_range(0..top)));
    values.push(bit(top) - bit(rng.random_range(0..top)));
    values.extend((0..3).map(|_| random_bits(p.bits() + 8, rng) % (p - 1u32) + 1u32));
    values
}

fn encode(group: &Group, values: &[BigUint]) -> Vec<u8> {
    values.iter().flat_map(|value| group.encode(value)).collect()
}

/// Loads the sources, runs the chains, and compares every value with the definition of a chain.
pub fn check_chains(
    arithmetic: &dyn Arithmetic,
    group: &Group,
    sources: &[Vec<BigUint>],
    chains: &[Vec<Row>],
    squarings: u32,
) {
    let p = group.modulus();
    let columns: Vec<Column> =
        sources.iter().map(|values| arithmetic.load(&encode(group, values)).unwrap().0).collect();
    let columns: Vec<&Column> = columns.iter().collect();
    let mut offsets = vec![0];
    for chain in chains {
        offsets.push(offsets[offsets.len() - 1] + chain.len() as u32);
    }
    let column = arithmetic.chains(&Chains::new(&columns, &chains.concat(), &offsets, squarings)).unwrap();
    let found = arithmetic.store(&column).unwrap();
    assert_eq!((column.rows(), found.len()), (chains.len(), chains.len() * group.element_bytes()));
    for (chain, found) in chains.iter().zip(found.chunks(group.element_bytes())) {
        let expected = chain.iter().fold(BigUint::one(), |y, &step| {
            let y = (0..squarings).fold(y, |y, _| &y * &y % p);
            if step == Row::IDENTITY { y } else { y * &sources[step.source()][step.row()] % p }
        });
        assert!(found == group.encode(&expected), "{chain:?} with {squarings} squarings modulo {p:#x}");
    }
}

/// Awkward values survive a round trip, and their products and squares are right.
pub fn check_products(arithmetic: &dyn Arithmetic, group: &Group, rng: &mut impl Rng) {
    let values = awkward_values(group.modulus(), rng);
    let encoded = encode(group, &values);
    assert!(
        arithmetic.store(&arithmetic.load(&encoded).unwrap().0).unwrap() == encoded,
        "modulo {:#x}",
        group.modulus()
    );
    let pairs = (0..values.len()).flat_map(|i| (0..=i).map(move |j| vec![Row::new(0, i), Row::new(0, j)]));
    let powers = (0..values.len()).map(|i| vec![Row::new(0, i), Row::IDENTITY, Row::new(0, i)]);
    let (pairs, powers, sources): (Vec<_>, Vec<_>, _) = (pairs.collect(), powers.collect(), [values]);
    check_chains(arithmetic, group, &sources, &pairs, 0);
    check_chains(arithmetic, group, &sources, &powers, 1);
}

/// Chains of every shape: any count, empty and unequal ones, identities in any place, several sources.
pub fn check_chain_shapes(arithmetic: &dyn Arithmetic, group: &Group, rng: &mut impl Rng) {
    let p = group.modulus();
    let sources = [1, 9, 17, 0]
        .map(|rows| (0..rows).map(|_| random_bits(p.bits() + 8, rng) % (p - 1u32) + 1u32).collect::<Vec<_>>());
    for count in (0..=17).chain([31, 32, 33, 65, 257]) {
        let identities = [0.0, 0.3, 0.9][count % 3];
        let mut chains = vec![Vec::new(); count];
        for chain in &mut chains {
            for _ in 0..rng.random_range(0..7) {
                let source = rng.random_range(0..3);
                let row = Row::new(source, rng.random_range(0..sources[source].len()));
                chain.push(if rng.random_bool(identities) { Row::IDENTITY } else { row });
            }
        }
        for squarings in [0, 1, 3] {
            check_chains(arithmetic, group, &sources, &chains, squarings);
        }
    }
    let shifts: Vec<_> = (0..9).map(|row| vec![Row::new(1, row), Row::IDENTITY]).collect();
    check_chains(arithmetic, group, &sources, &shifts, 51);
    check_chains(arithmetic, group, &sources, &[(0..300).map(|i| Row::new(2, i % 17)).collect(), vec![]], 0);
    check_chains(arithmetic, group, &[], &[vec![], vec![Row::IDENTITY; 3]], 2);
}
