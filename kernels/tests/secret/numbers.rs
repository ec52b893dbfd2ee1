//! Columns of secrets against num-bigint.

use num_bigint::BigUint;
use proofmill_kernels::secret::{Randomness, Ring, Secrets};
use rand::Rng;

use crate::{randomness, rng};

/// Moduli on and beside the boundaries of words, with the smallest and the largest top word.
fn moduli() -> Vec<BigUint> {
    let two_to = |bits: usize| BigUint::from(1u8) << bits;
    let edges = [2, 63, 64, 128, 256, 1024, 4095].into_iter().flat_map(|bits| [two_to(bits) - 1u8, two_to(bits) + 1u8]);
    edges.chain([two_to(4096) - 1u8, BigUint::from(3u8).pow(161), BigUint::from(5u8).pow(1323)]).collect()
}

/// Numbers of `width` bytes, half of them from bytes that provoke carries.
fn column(ring: &Ring, rows: usize, width: usize, rng: &mut impl Rng) -> (Secrets, Vec<BigUint>) {
    let mut bytes = vec![0; rows * width];
    rng.fill_bytes(&mut bytes);
    for (row, bytes) in bytes.chunks_mut(width).enumerate().filter(|(row, _)| row % 2 == 1) {
        bytes.chunks_mut(if row % 4 == 1 { 8 } else { width }).for_each(|run| run.fill(0u8.wrapping_sub(run[0] & 1)));
    }
    let values = bytes.chunks(width).map(|bytes| BigUint::from_bytes_be(bytes) % ring.modulus());
    (Secrets::from_be_bytes(ring, &bytes, width), values.collect())
}

fn check(secrets: &Secrets, expected: impl IntoIterator<Item = BigUint>) {
    let expected = Vec::from_iter(expected.into_iter().map(|value| value % secrets.ring().modulus()));
    assert_eq!(secrets.reveal(), expected, "modulo {:x}", secrets.ring().modulus());
    assert!(expected.iter().all(|value| value.bits() <= secrets.bits() as u64));
}

#[test]
fn arithmetic_agrees_with_big_integers() {
    let rng = &mut rng();
    for m in &moduli() {
        let (ring, full) = (Ring::new(m), m.bits().div_ceil(8) as usize);
        for (left, right) in [(full, full), (1, 8), (8, full), (5 * full + 3, 17), (full.div_ceil(2), full / 2 + 1)] {
            let ((a, x), (b, y)) = (column(&ring, 20, left, rng), column(&ring, 20, right, rng));
            let pairs = || x.iter().zip(&y);
            check(&a, x.clone());
            check(&a.add(&b), pairs().map(|(x, y)| x + y));
            check(&a.sub(&b), pairs().map(|(x, y)| x + m - y));
            check(&a.mul(&b), pairs().map(|(x, y)| x * y));
            check(&a.neg(), x.iter().map(|x| m - x));
            check(&a.sum(), [x.iter().sum()]);
            check(&a.dot(&b), [pairs().map(|(x, y)| x * y).sum()]);
            check(&b.slice(4..5).mul(&a), x.iter().map(|x| x * &y[4]));
            check(&Secrets::concat([&a, &b.slice(0..0), &b]), x.iter().chain(&y).cloned());
            let last = Secrets::from_public(&ring, &(m - 1u8));
            check(&last.mul(&last).add(&last), [BigUint::ZERO]);
            check(&a.slice(0..0).mul(&last).sum(), [BigUint::ZERO]);
        }
    }
}

#[test]
fn a_recurrence_is_the_same_on_any_number_of_threads() {
    let (rng, m) = (&mut rng(), BigUint::from(5u8).pow(440));
    let ring = Ring::new(&m);
    for (threads, rows) in [(1, 600), (4, 0), (4, 1), (4, 256), (4, 257), (7, 3000)] {
        let [(factors, f), (terms, t)] = [16, 130].map(|width| column(&ring, rows, width, rng));
        let (start, mut x) = column(&ring, 1, 9, rng);
        (0..rows).for_each(|i| x.push((&x[i] * &f[i] + &t[i]) % &m));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        check(&pool.install(|| Secrets::recurrence(&factors, &terms, &start)), x.split_off(1));
    }
}

#[test]
fn draws_fill_their_range_evenly_and_never_repeat() {
    let (randomness, ring) = (&mut randomness(), Ring::new(&11u8.into()));
    let draws = [
        (Secrets::random(&ring, 22_000, randomness), 0..11u8),
        (Secrets::random_nonzero(&ring, 20_000, randomness), 1..11),
        (Secrets::random_bits(&ring, 16_000, 3, randomness), 0..8),
    ];
    for (secrets, range) in draws {
        let values = secrets.reveal();
        let counts = Vec::from_iter(range.map(|it| values.iter().filter(|&value| *value == it.into()).count()));
        assert!(counts.iter().all(|count| (1800..2200).contains(count)), "{counts:?}");
        assert_eq!(counts.iter().sum::<usize>(), values.len());
    }
    let mut system = Randomness::system();
    let draws = [system.bytes(1 << 18), system.fork().bytes(64), system.bytes(64), Randomness::system().bytes(64)];
    let blocks = Vec::from_iter(draws.iter().flat_map(|bytes| bytes.expose().chunks(16)));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&blocks).len(), blocks.len());
}

#[test]
fn secrets_are_not_printed() {
    let secrets = Secrets::from_public(&Ring::new(&1001u32.into()), &777u32.into());
    assert_eq!(format!("{secrets:?} {:?}", secrets.to_be_bytes(2)), "<1 secrets of 10 bits> <2 secret bytes>");
}
