//! The curves' kernels against independent libraries and the host arithmetic.

use std::iter;

use curve25519_dalek::constants::EIGHT_TORSION;
use proofmill_kernels::{Arithmetic, Chains, Column, Curve, Error, Group, Kernels, Layout, Row};
use rand::{Rng, RngExt};

use crate::cases::{Multiples, awkward_encodings, awkward_pairs, check_encodings};
use crate::common::{random_bits, seeded};
use crate::peers::Peer;
use crate::scenario::{BOTH_ORDERS, gpu};

pub fn kernels(group: &Group) -> Kernels {
    Kernels::new(group.clone(), gpu().arithmetic(group).unwrap(), Default::default())
}

pub fn encode<P: Peer>(points: &[P]) -> Vec<u8> {
    points.iter().flat_map(P::encode).collect()
}

/// Members with no small relation between them.
pub fn random_points<P: Peer>(count: usize, rng: &mut impl Rng) -> Vec<P> {
    let generator = P::decode(&P::group().generator()).unwrap();
    let [start, step] = [(); 2].map(|()| generator.times(&random_bits(250, rng)));
    iter::successors(Some(start), |point| Some(point.plus(point).plus(&step))).take(count).collect()
}

/// Points outside the subgroup: of small order, and such a one plus a member.
fn outsiders<P: Peer>() -> Vec<P> {
    let group = P::group();
    let mut encodings: Vec<Vec<u8>> = group.outsider().into_iter().flat_map(<[_; 2]>::from).collect();
    if P::CURVE == Curve::Ed25519 {
        encodings.extend([1, 2, 3].map(|multiple| EIGHT_TORSION[multiple].encode()));
    }
    encodings.iter().map(|bytes| P::decode(bytes).unwrap()).collect()
}

/// Points among which every exception to an addition formula occurs.
pub fn awkward_points<P: Peer>(rng: &mut impl Rng) -> Vec<P> {
    let [a, b] = random_points::<P>(2, rng)[..] else { unreachable!() };
    [vec![P::identity(), a, a.negated(), a.plus(&a), b], outsiders()].concat()
}

pub fn run_chains(arithmetic: &dyn Arithmetic, sources: &[&Column], layout: &Layout, squarings: u32) -> Column {
    let ends = layout.chains().scan(0, |end, chain| {
        *end += chain.len() as u32;
        Some(*end)
    });
    let (offsets, steps): (Vec<u32>, _) = (iter::once(0).chain(ends).collect(), Vec::from_iter(layout.chains()));
    arithmetic.chains(&Chains::new(sources, &steps.concat(), &offsets, squarings)).unwrap()
}

/// The point that a step names. Every source holds `points`.
pub fn point_at<P: Peer>(points: &[P], step: Row) -> P {
    match step {
        Row::IDENTITY => P::identity(),
        _ if step.is_inverse() => points[step.row()].negated(),
        _ => points[step.row()],
    }
}

/// Any step into the first `sources` columns.
pub fn random_step(sources: usize, rows: usize, rng: &mut impl Rng) -> Row {
    let row = Row::new(rng.random_range(0..sources), rng.random_range(0..rows));
    [Row::IDENTITY, row.inverse(), row.inverse(), row, row, row][rng.random_range(0..6)]
}

/// Three columns with the same points: as decoded, and as the results of two different detours.
pub fn three_forms<P: Peer>(arithmetic: &dyn Arithmetic, points: &[P], rng: &mut impl Rng) -> [Column; 3] {
    let affine = arithmetic.load(&encode(points)).unwrap().0;
    let detours = arithmetic.load(&encode(&random_points::<P>(2, rng))).unwrap().0;
    let [first, second] = [Row::new(1, 0), Row::new(1, 1)].map(|detour| {
        let layout = (0..points.len()).map(|row| [detour, Row::new(0, row), detour.inverse()]).collect();
        run_chains(arithmetic, &[&affine, &detours], &layout, 0)
    });
    [affine, first, second]
}

/// The strings that every back end is given, and more at the edges of the flags and of the identity.
fn strings<P: Peer>() -> Vec<Vec<u8>> {
    let (group, mut strings) = (P::group(), awkward_encodings(P::CURVE));
    let changed = |mut bytes: Vec<u8>, place: usize, bits: u8| {
        bytes[place] ^= bits;
        bytes
    };
    for (bytes, place) in [group.identity(), group.generator()].iter().flat_map(|x| [(x, 0), (x, x.len() - 1)]) {
        strings.extend((0..=u8::MAX).map(|bits| changed(bytes.clone(), place, bits)));
    }
    strings.extend((0..group.element_bytes()).map(|place| changed(group.identity(), place, 1)));
    strings.extend(awkward_points::<P>(&mut seeded(1)).iter().map(P::encode));
    strings
}

fn check_decoding<P: Peer>() {
    let (group, strings) = (P::group(), strings::<P>());
    let arithmetic = gpu().arithmetic(&group).unwrap();
    let (column, valid) = arithmetic.load(&strings.concat()).unwrap();
    let stored = arithmetic.store(&column).unwrap();
    assert_eq!((valid.len(), stored.len()), (strings.len(), strings.concat().len()));
    for ((bytes, valid), stored) in strings.iter().zip(valid).zip(stored.chunks(group.element_bytes())) {
        assert_eq!(valid, P::decode(bytes).is_some(), "{:?}: {bytes:x?}", P::CURVE);
        assert_eq!(stored, if valid { bytes.clone() } else { group.identity() }, "{:?}", P::CURVE);
    }
    let (empty, valid) = arithmetic.load(&[]).unwrap();
    assert_eq!((arithmetic.store(&empty).unwrap(), valid), (vec![], vec![]));
}

scenario!(only_canonical_encodings_of_points_decode, [""], || for_each_peer!(check_decoding));

fn check_chains<P: Peer>() {
    let (group, rng) = (P::group(), &mut seeded(2));
    let (arithmetic, points) = (&*gpu().arithmetic(&group).unwrap(), awkward_points::<P>(rng));
    let sources = three_forms(arithmetic, &points, rng);
    let check = |layout: &Layout, squarings: u32| {
        let found = arithmetic.store(&run_chains(arithmetic, &sources.each_ref(), layout, squarings)).unwrap();
        assert_eq!(found.len(), layout.count() * group.element_bytes());
        for (chain, found) in layout.chains().zip(found.chunks(group.element_bytes())) {
            let expected = chain.iter().fold(P::identity(), |y, &step| {
                (0..squarings).fold(y, |y, _| y.plus(&y)).plus(&point_at(&points, step))
            });
            assert_eq!(found, expected.encode(), "{:?}: {chain:?} with {squarings} squarings", P::CURVE);
        }
    };

    let pairs = || (0..points.len()).flat_map(|i| (0..points.len()).map(move |j| (i, j)));
    for (left, right) in [(0, 0), (0, 1), (1, 0), (1, 2)] {
        check(&pairs().map(|(i, j)| [Row::new(left, i), Row::new(right, j)]).collect(), 0);
        check(&pairs().map(|(i, j)| [Row::new(left, i), Row::new(right, j).inverse()]).collect(), 1);
    }
    for (count, sources, squarings) in [(0, 1, 0), (1, 3, 2), (33, 1, 1), (129, 3, 0), (70, 3, 3)] {
        let mut chain = |_| (0..rng.random_range(0..7)).map(|_| random_step(sources, points.len(), rng)).collect();
        check(&(0..count).map(&mut chain).collect::<Vec<Vec<Row>>>().into_iter().collect(), squarings);
    }
    // Long enough to be cut into pieces, which fit some of the lengths exactly.
    for squarings in [0, 2] {
        let mut chain = |length| (0..length).map(|_| random_step(3, points.len(), rng)).collect::<Vec<_>>();
        check(&[70, 0, 1, 8, 9, 64].map(&mut chain).into_iter().collect(), squarings);
    }
}

scenario!(sums_are_right_for_equal_opposite_and_torsion_points, BOTH_ORDERS, || for_each_peer!(check_chains));

fn check_against_host<P: Peer>() {
    let arithmetic = [gpu().arithmetic(&P::group()).unwrap()];
    check_encodings(&arithmetic, &P::group(), &awkward_encodings(P::CURVE));
    if let Some(group) = Some(P::group().uncompressed()).filter(|group| *group != P::group()) {
        check_encodings(&[gpu().arithmetic(&group).unwrap()], &group, &awkward_pairs(P::CURVE));
    }
    for mut multiples in Multiples::all(P::CURVE) {
        multiples.check_chains(&*arithmetic[0], 129, 9, 0);
        multiples.check_chains(&*arithmetic[0], 33, 4, 1);
    }
}

scenario!(the_host_arithmetic_agrees, [""], || for_each_peer!(check_against_host));

fn check_membership<P: Peer>() {
    let group = P::group();
    let (kernels, members) = (kernels(&group), random_points::<P>(20, &mut seeded(3)));
    let outsiders: Vec<P> = outsiders::<P>().iter().flat_map(|point| [*point, point.plus(&members[0])]).collect();
    let points = [&members[..], &outsiders].concat();
    let column = kernels.decode(&encode(&points)).unwrap().0;
    let terms: Vec<_> = (0..points.len()).map(|row| [(Row::new(0, row).into(), group.order().clone())]).collect();
    let powers = kernels.evaluate(&[&column], &[], &terms.iter().map(|term| &term[..]).collect::<Vec<_>>()).unwrap();
    for (row, power) in powers.chunks(group.element_bytes()).enumerate() {
        assert_eq!(power, points[row].times(group.order()).encode());
        assert_eq!(power == group.identity(), row < members.len(), "{:?}: row {row}", P::CURVE);
    }
}

scenario!(the_order_annihilates_only_members, [""], || for_each_peer!(check_membership));

scenario!(a_bad_row_is_named_among_a_hundred_thousand, [""], || {
    let group = Group::curve(Curve::P256);
    let good = encode(&random_points::<p256::ProjectivePoint>(125, &mut seeded(4)));
    let (mut encoded, width) = (good.repeat(800), group.element_bytes());
    // p is the other way to write x = 0, which is on the curve.
    let not_canonical = [&[2], &group.modulus().to_bytes_be()[..]].concat();
    for (row, bytes) in [(77_777, group.non_element()), (99_999, not_canonical)] {
        encoded[row * width..][..width].copy_from_slice(&bytes);
    }
    let valid = kernels(&group).decode(&encoded).unwrap().1;
    assert_eq!((0..100_000).filter(|&row| !valid[row]).collect::<Vec<_>>(), [77_777, 99_999]);
});

scenario!(curves_without_kernels_are_refused, [""], || {
    for curve in [Curve::P192, Curve::P521] {
        let outcome = gpu().arithmetic(&Group::curve(curve));
        assert!(matches!(outcome, Err(Error::Group(why)) if why.contains(curve.name())));
    }
});

const SABOTAGED: [&str; 8] = [
    "SABOTAGE=identity",
    "SABOTAGE=nothing",
    "SABOTAGE=nothing SABOTAGE_KERNEL=load",
    "SABOTAGE=nothing SABOTAGE_KERNEL=store",
    "SABOTAGE=nothing SABOTAGE_KERNEL=scatter",
    "SABOTAGE=nothing SABOTAGE_KERNEL=clear",
    "SABOTAGE=nothing SABOTAGE_KERNEL=fold",
    "SABOTAGE=nothing SABOTAGE_KERNEL=store SABOTAGE_AFTER=1",
];

scenario!(the_known_answer_test_catches_each_sabotaged_kernel, SABOTAGED, || {
    assert!(matches!(gpu().arithmetic(&Group::curve(Curve::Ed25519)), Err(Error::WrongAnswer(_))));
});
