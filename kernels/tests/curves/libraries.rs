//! Agreement with curve25519-dalek, blst and RustCrypto.

use num_bigint::BigUint;
use p521::elliptic_curve::group::GroupEncoding;
use proofmill_kernels::{Base, Curve, Exponents, Row, Term};
use rand::{Rng, RngExt};

use crate::cases::{awkward_encodings, full_torsion};
use crate::common::{random_bits, seeded};
use crate::kernels;
use crate::peers::Peer;

nist!(p521::ProjectivePoint, Curve::P521);

macro_rules! on_all_curves {
    ($name:ident, $check:ident) => {
        #[test]
        fn $name() {
            for_each_peer!($check);
            $check::<p521::ProjectivePoint>();
        }
    };
}

/// The identity, equal and opposite points, points outside the subgroup, and some whose coordinate provokes carries.
fn awkward_points<P: Peer>(rng: &mut impl Rng) -> Vec<P> {
    let a = P::decode(&P::group().generator()).unwrap().times(&random_bits(200, rng));
    let mut points = vec![P::identity(), a, a.negated(), a.plus(&a)];
    let torsion = full_torsion(P::CURVE).map(|bytes| P::decode(&bytes).unwrap());
    points.extend(torsion.iter().flat_map(|torsion| [*torsion, torsion.plus(&a)]));
    let extreme: Vec<P> = awkward_encodings(P::CURVE).iter().filter_map(|bytes| P::decode(bytes)).collect();
    points.extend((0..4).map(|_| extreme[rng.random_range(..extreme.len())]));
    points
}

/// Zero, all ones, a lone bit, a run of ones, or random: Booth's digits then carry, or reach their ends.
fn scalar(bits: u64, rng: &mut impl Rng) -> BigUint {
    let bit = |index: u64| BigUint::from(1u8) << index;
    match rng.random_range(0..8) {
        0 => BigUint::ZERO,
        1 => bit(bits) - 1u8,
        2 => bit(rng.random_range(..bits)),
        3 => bit(bits) - bit(rng.random_range(..bits)),
        _ => random_bits(bits, rng),
    }
}

fn encode<P: Peer>(points: &[P]) -> Vec<u8> {
    points.iter().flat_map(P::encode).collect()
}

fn check_decoding<P: Peer>() {
    let (rng, mut strings) = (&mut seeded(1), awkward_encodings(P::CURVE));
    let generator = P::decode(&P::group().generator()).unwrap();
    for point in std::iter::successors(Some(generator), |point| Some(point.plus(point))).take(300) {
        let mut bytes = point.encode();
        let bit = rng.random_range(..8 * bytes.len());
        strings.push(bytes.clone());
        bytes[bit / 8] ^= 1 << (bit % 8);
        strings.push(bytes);
    }
    let points: Vec<Option<P>> = strings.iter().map(|bytes| P::decode(bytes)).collect();
    let doubles = encode(&Vec::from_iter(points.iter().map(|point| point.map_or(P::identity(), |p| p.plus(&p)))));
    for kernels in kernels(P::CURVE) {
        let (column, valid) = kernels.decode(&strings.concat()).unwrap();
        assert_eq!(valid, Vec::from_iter(points.iter().map(Option::is_some)), "{:?}", P::CURVE);
        let twice = kernels.products(&[&column], &(0..valid.len()).map(|row| [Row::new(0, row); 2]).collect());
        assert!(kernels.encode(&twice.unwrap()).unwrap() == doubles, "{:?}", P::CURVE);
    }
}
on_all_curves!(the_same_strings_decode_to_the_same_points, check_decoding);

/// The bases repeat, so that the library can add their scalars up first.
fn check_sums<P: Peer>() {
    let (rng, kernels, order) = (&mut seeded(2), kernels(P::CURVE), P::group().order().bits());
    let points = awkward_points::<P>(rng);
    let columns = Vec::from_iter(kernels.iter().map(|kernels| kernels.decode(&encode(&points)).unwrap().0));
    let around_lanes = (0..=9).chain([15, 16, 17, 127, 128, 129]).map(|count| (count, order));
    let around_words = [1, 2, 15, 16, 17, 63, 64, 65, 127, 128, 129, order + 9].map(|bits| (40, bits));
    // Each doubling of the count widens the windows by about a bit.
    let every_window =
        (5..=19).map(|log| ((1 << log) + log % 3 - 1, if log < 12 { order } else { 2 * log as u64 - 7 }));
    for (case, (count, bits)) in around_lanes.chain(around_words).chain(every_window).enumerate() {
        let (same, mut sums) = (scalar(bits, rng), vec![[BigUint::ZERO; 2]; points.len()]);
        let (mut bases, mut exponents) = (Vec::new(), Exponents::new(bits as usize));
        for _ in 0..count {
            let (row, inverse) = (rng.random_range(..points.len()), rng.random_bool(0.2));
            let scalar = if case % 5 == 4 { same.clone() } else { scalar(bits, rng) };
            bases.push(if inverse { Row::new(0, row).inverse() } else { Row::new(0, row) });
            exponents.push(&scalar);
            sums[row][usize::from(inverse)] += scalar;
        }
        let terms =
            points.iter().zip(&sums).flat_map(|(point, [plus, minus])| [(*point, plus), (point.negated(), minus)]);
        let expected = P::sum(terms).encode();
        for (kernels, column) in kernels.iter().zip(&columns).take(if count < 5000 { usize::MAX } else { 1 }) {
            let unsigned = (count < 5000).then(|| kernels.planes(&[column], &bases, &exponents).unwrap());
            let joined = unsigned.map(|planes| kernels.join_planes(&[&planes]));
            for sum in joined.into_iter().chain([kernels.multi_power(&[column], &bases, &exponents)]) {
                assert!(kernels.encode(&sum.unwrap()).unwrap() == expected, "{:?}: {count} of {bits} bits", P::CURVE);
            }
        }
    }
}
on_all_curves!(sums_agree_around_every_boundary, check_sums);

fn check_powers<P: Peer>() {
    let (rng, bits) = (&mut seeded(3), P::group().order().bits());
    let points = awkward_points::<P>(rng);
    let mut term = |row: usize, fixed: bool| {
        (points[row], (if fixed { Base::Fixed(row) } else { Row::new(0, row).into() }, scalar(bits, rng)))
    };
    let cases =
        (0..3 * points.len()).map(|i| (0..i % 6).map(|k| term((i + k) % points.len(), (i + k) % 7 == 1)).collect());
    let cases: Vec<Vec<(P, Term)>> = cases.collect();
    let sum = |terms: &Vec<(P, Term)>| P::sum(terms.iter().map(|(point, (_, scalar))| (*point, scalar))).encode();
    let expected: Vec<Vec<u8>> = cases.iter().map(sum).collect();
    for kernels in kernels(P::CURVE) {
        // Every list gets rows of its own, so that there are many combs.
        let column = kernels.decode(&encode(&points).repeat(300)).unwrap().0;
        for count in [1, 7, 8, 9, 300] {
            let own = |list: usize, (_, (base, scalar)): &(P, Term)| match base {
                Base::Row(row) => (Row::new(0, list * points.len() + row.row()).into(), scalar.clone()),
                fixed => (*fixed, scalar.clone()),
            };
            let list = |list: usize| Vec::from_iter(cases[list % cases.len()].iter().map(|term| own(list, term)));
            let (lists, fixed) = (Vec::from_iter((0..count).map(list)), Vec::from_iter(points.iter().map(P::encode)));
            let found = kernels.evaluate(&[&column], &fixed, &Vec::from_iter(lists.iter().map(Vec::as_slice))).unwrap();
            let expected: Vec<u8> = expected.iter().cycle().take(count).flatten().copied().collect();
            assert!(found == expected, "{:?}: {count} lists", P::CURVE);
        }
    }
}
on_all_curves!(powers_of_fixed_and_variable_bases_agree, check_powers);
