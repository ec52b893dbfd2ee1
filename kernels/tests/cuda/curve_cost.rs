//! What the curves' kernels execute, against what their algorithms need.

use proofmill_kernels::cuda::{multiplies_per_product, multiplies_per_square};
use proofmill_kernels::{Curve, Exponents, Group, Row, rows_of};

use crate::common::{random_bits, seeded};
use crate::curves::{encode, kernels, random_points, run_chains, three_forms};
use crate::peers::Peer;
use crate::scenario::{gpu, launches};

/// The 32-bit multiplications in the best known formulas.
struct Needs {
    mixed_addition: u64,
    addition: u64,
    doubling: u64,
    /// A square root or an inverse, with a square for each bit and the products of a good addition chain, and the
    /// few products before and after it.
    coding: u64,
}

fn needs(curve: Curve) -> Needs {
    let bits = curve.parameters().p.bits();
    let (m, s) = (multiplies_per_product(bits), multiplies_per_square(bits));
    let coding = |products: u64| bits * s + products * m;
    let edwards = |coding| Needs { mixed_addition: 7 * m, addition: 9 * m, doubling: 4 * m + 4 * s, coding };
    match curve {
        Curve::Ed25519 => edwards(coding(11 + 5)),
        Curve::Ristretto255 => edwards(coding(11 + 15)),
        // Two products share a reduction, and the prime has no long runs of ones.
        Curve::Bls12381G1 => Needs {
            mixed_addition: 8 * m + 2 * s - m / 2,
            addition: 12 * m + 2 * s - m / 2,
            doubling: 6 * m + 3 * s - m / 2,
            coding: coding(bits / 5 + 4),
        },
        _ => Needs {
            mixed_addition: 8 * m + 2 * s,
            addition: 12 * m + 2 * s,
            doubling: 7 * m + 2 * s,
            coding: coding(11 + 4),
        },
    }
}

/// The sum of one of the stand-in's counts over the launches that `work` makes.
fn count(what: &str, work: impl FnOnce()) -> u64 {
    let before = launches().len();
    work();
    launches()[before..].iter().map(|launch| launch[what].as_u64().unwrap()).sum()
}

fn check(curve: Curve, operation: &str, executed: u64, needed: u64) {
    let ratio = executed as f64 / needed as f64;
    println!("{} {operation}: {executed} multiplies for {needed}, {ratio:.3}", curve.name());
    assert!((1.0..=1.2).contains(&ratio));
}

fn check_operations<P: Peer>() {
    const ROWS: usize = 32;
    const STEPS: usize = 33;
    let (rng, needs) = (&mut seeded(1), needs(P::CURVE));
    let (arithmetic, points) = (&*gpu().arithmetic(&P::group()).unwrap(), random_points::<P>(STEPS, rng));
    let sources = three_forms(arithmetic, &points, rng);
    let cases = [
        ("mixed addition", (|step| Row::new(0, step)) as fn(usize) -> Row, 0, needs.mixed_addition),
        ("addition", |step| Row::new(1, step), 0, needs.addition),
        ("doubling", |step| if step == 0 { Row::new(1, 0) } else { Row::IDENTITY }, 1, needs.doubling),
    ];
    for (operation, step, squarings, needed) in cases {
        let layout = (0..ROWS).map(|_| (0..STEPS).map(step)).collect();
        let executed = count("multiplies", || drop(run_chains(arithmetic, &sources.each_ref(), &layout, squarings)));
        check(P::CURVE, operation, executed / (ROWS * (STEPS - 1)) as u64, needed);
    }
    let decoding = count("multiplies", || drop(arithmetic.load(&encode(&points)).unwrap()));
    check(P::CURVE, "decoding", decoding / STEPS as u64, needs.coding);
    let encoding = count("multiplies", || drop(arithmetic.store(&sources[1]).unwrap()));
    check(P::CURVE, "encoding", encoding / STEPS as u64, needs.coding);
}

scenario!(each_operation_is_close_to_what_its_formula_needs, [""], || for_each_peer!(check_operations));

/// A whole sum, with the sort and the planes, against one mixed addition for each base in each window.
fn check_sums<P: Peer>() {
    // For so many bases the signed digits of these exponents are 2 of 10 bits.
    const BASES: usize = 40_000;
    const BITS: u64 = 19;
    const WINDOWS: usize = 2;
    let (kernels, rng) = (kernels(&P::group()), &mut seeded(2));
    let column = kernels.decode(&encode(&random_points::<P>(500, rng))).unwrap().0;
    let bases: Vec<Row> = rows_of(0, &column).collect::<Vec<_>>().repeat(BASES / column.rows());
    let random: Vec<_> = (0..BASES).map(|_| random_bits(BITS, rng)).collect();
    let [random, equal] = [random.clone(), vec![random[0].clone(); BASES]].map(|scalars| {
        let before = launches().len();
        kernels.multi_power(&[&column], &bases, &Exponents::of(BITS as usize, &scalars)).unwrap();
        let launches = &launches()[before..];
        ["multiplies", "instructions", "longest_warp"]
            .map(|what| launches.iter().map(|launch| launch[what].as_u64().unwrap()).sum::<u64>())
    });
    check(P::CURVE, "term of a sum", random[0] / (BASES * WINDOWS) as u64, needs(P::CURVE).mixed_addition);
    // The longest warps, one launch after another, are the time that a GPU with room for them all would take.
    let ratios = [1, 2].map(|index| equal[index] as f64 / random[index] as f64);
    println!("{} equal over random exponents: {ratios:.2?} in instructions and longest warps", P::CURVE.name());
    assert!(ratios.iter().all(|&ratio| ratio <= 2.0));
}

scenario!(a_sum_takes_a_mixed_addition_a_term_whatever_the_exponents, [""], || for_each_peer!(check_sums));

scenario!(a_lone_chain_is_shared_between_threads, [""], || {
    let (group, rng) = (Group::curve(Curve::P256), &mut seeded(3));
    let arithmetic = &*gpu().arithmetic(&group).unwrap();
    let sources = three_forms(arithmetic, &random_points::<p256::ProjectivePoint>(256, rng), rng);
    let [short, long] = [32, 256].map(|steps| {
        let layout = [(0..steps).map(|row| Row::new(1, row))].into_iter().collect();
        count("longest_warp", || drop(run_chains(arithmetic, &sources.each_ref(), &layout, 1)))
    });
    // Uncut, Horner's rule would take 8 times as long. The doublings, which remain, are about two fifths of it.
    assert!(long < 5 * short, "{long} and {short}");
});
