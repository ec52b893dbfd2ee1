//! Big sums on curves, whose buckets the device sorts and fills, against independent libraries.

use std::thread;

use num_bigint::BigUint;
use proofmill_kernels::{Error, Exponents, Kernels, Row, rows_of};
use rand::RngExt;

use crate::common::{random_bits, seeded};
use crate::curves::{awkward_points, encode, kernels, point_at, random_points, random_step, three_forms};
use crate::peers::Peer;
use crate::scenario::{gpu, launches};

type P256 = p256::ProjectivePoint;

fn expected<P: Peer>(points: &[P], bases: &[Row], scalars: &[BigUint]) -> Vec<u8> {
    let bases: Vec<P> = bases.iter().map(|&base| point_at(points, base)).collect();
    P::sum(bases.iter().copied().zip(scalars)).encode()
}

fn check_sums<P: Peer>() {
    let (group, rng) = (P::group(), &mut seeded(1));
    let arithmetic = gpu().arithmetic(&group).unwrap();
    let points = [awkward_points::<P>(rng), random_points(3, rng)].concat();
    let sources = three_forms(&*arithmetic, &points, rng);
    let kernels = Kernels::new(group.clone(), arithmetic, Default::default());

    // (bases, bits, how many different scalars, sources). With one source all the bases are affine.
    let full = group.order().bits();
    let cases = [(0, 8, 1, 1), (1, 1, 1, 1), (40, full, 40, 1), (150, 64, 150, 3), (700, 33, 1, 1), (300, 32, 3, 3)];
    for (count, bits, different, source_count) in cases {
        let sources = &sources.each_ref()[..source_count];
        let bases: Vec<Row> = (0..count).map(|_| random_step(source_count, points.len(), rng)).collect();
        let mut choices = vec![(BigUint::from(1u8) << bits) - 1u8, BigUint::from(1u8) << (bits - 1), BigUint::ZERO];
        choices.resize_with(different, || random_bits(bits, rng));
        let scalars: Vec<BigUint> = (0..count).map(|_| choices[rng.random_range(0..different)].clone()).collect();
        let (exponents, expected) = (Exponents::of(bits as usize, &scalars), expected(&points, &bases, &scalars));

        let signed = kernels.multi_power(sources, &bases, &exponents).unwrap();
        let planes = kernels.planes(sources, &bases, &exponents).unwrap();
        for (bit, plane) in kernels.encode(&planes).unwrap().chunks(group.element_bytes()).enumerate() {
            let bits: Vec<BigUint> = scalars.iter().map(|scalar| scalar.bit(bit as u64).into()).collect();
            assert_eq!(plane, self::expected(&points, &bases, &bits), "{:?}: plane {bit}", P::CURVE);
        }
        let unsigned = kernels.join_planes(&[&planes]).unwrap();
        for sum in [signed, unsigned] {
            assert_eq!(kernels.encode(&sum).unwrap(), expected, "{:?}: {count} bases, {bits} bits", P::CURVE);
        }
    }
}

// With little memory a sum takes many batches.
scenario!(sums_are_right_for_awkward_points_and_scalars, ["", "REVERSE=1 MEMORY=3000000"], || {
    for_each_peer!(check_sums);
    assert!(launches().iter().any(|launch| launch["kernel"] == "fill_affine"));
});

// The threads share their bases, and drop them and their scratch with no wait in between.
scenario!(sums_run_in_many_threads, ["", "MEMORY_POOLS=0"], || {
    let (kernels, points) = (&kernels(&P256::group()), &random_points::<P256>(50, &mut seeded(2)));
    let column = kernels.decode(&encode(points)).unwrap().0;
    let bases = &rows_of(0, &column).collect::<Vec<_>>();
    let scalars: Vec<Vec<BigUint>> = (0..4u32).map(|i| (0..50u32).map(|j| (i * 50 + j).into()).collect()).collect();
    let sums: Vec<_> = thread::scope(|scope| {
        let sum = |scalars| kernels.multi_power(&[&column], bases, &Exponents::of(8, scalars)).unwrap();
        let threads: Vec<_> = scalars.iter().map(|scalars| scope.spawn(move || sum(scalars))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    drop(column);
    for (sum, scalars) in sums.iter().zip(&scalars) {
        assert_eq!(kernels.encode(sum).unwrap(), expected(points, bases, scalars));
    }
});

scenario!(a_sum_that_runs_out_of_memory_frees_what_it_took, ["MEMORY=100000"], || {
    let (kernels, points) = (kernels(&P256::group()), random_points::<P256>(1, &mut seeded(3)));
    let column = kernels.decode(&encode(&points)).unwrap().0;
    let (bases, scalars) = ([Row::new(0, 0); 100], vec![BigUint::from(201u8); 100]);
    let sum = || kernels.encode(&kernels.multi_power(&[&column], &bases, &Exponents::of(8, &scalars))?);
    // Ever less is free, so that the sum fails at ever earlier allocations.
    let mut ballast = Vec::new();
    let mut failures = 0;
    while let Ok(more) = kernels.products(&[], &[[]; 4].into_iter().collect()) {
        ballast.push(more);
        if ballast.len() > 170 {
            failures += usize::from(sum() == Err(Error::OutOfMemory));
        }
    }
    assert!(failures > 5, "{failures}");
    let held = ballast.len();
    ballast.clear();
    assert_eq!(sum(), Ok(expected(&points, &bases, &scalars)));
    kernels.products(&[], &vec![[]; 3 * held].into_iter().collect()).unwrap();
});
