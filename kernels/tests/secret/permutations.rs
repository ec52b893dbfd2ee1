//! Oblivious permutations.

use std::collections::HashMap;

use proofmill_kernels::secret::{Permutation, Ring, Secrets};

use crate::randomness;

fn sources(permutation: &Permutation) -> Vec<usize> {
    let mut rows = Vec::from_iter((0..permutation.rows() as u32).map(u32::to_le_bytes));
    permutation.apply(rows.as_flattened_mut(), 4);
    rows.into_iter().map(|row| u32::from_le_bytes(row) as usize).collect()
}

#[test]
fn rows_of_any_width_move_alike_and_move_back() {
    let randomness = &mut randomness();
    let small = (0..70).flat_map(|rows| [1, 33, 75].map(|width| (rows, width)));
    for (rows, width) in small.chain([(4097, 32), (20_011, 66), (257, 3000), (3, 200_000)]) {
        let (permutation, before) = (Permutation::random(rows, randomness), randomness.bytes(rows * width).reveal());
        let (mut sources, mut after) = (sources(&permutation), before.clone());
        permutation.apply(&mut after, width);
        assert!(after.chunks(width).zip(&sources).all(|(row, source)| row == &before[source * width..][..width]));
        permutation.apply_inverse(&mut after, width);
        sources.sort_unstable();
        assert!(after == before && sources.into_iter().eq(0..rows), "{rows} rows of {width} bytes");
    }
}

#[test]
fn secrets_move_as_bytes_do() {
    let randomness = &mut randomness();
    let (secrets, permutation) =
        (Secrets::random(&Ring::new(&u128::MAX.into()), 50, randomness), Permutation::random(50, randomness));
    let (values, moved) = (secrets.reveal(), secrets.permuted(&permutation));
    assert!(moved.reveal().iter().eq(sources(&permutation).into_iter().map(|source| &values[source])));
    assert_eq!(moved.unpermuted(&permutation).reveal(), values);
}

/// Pearson's statistic lies within five standard deviations of its mean.
fn assert_even(counts: &[usize], freedom: usize) {
    let mean = counts.iter().sum::<usize>() as f64 / counts.len() as f64;
    let statistic: f64 = counts.iter().map(|&count| (count as f64 - mean).powi(2) / mean).sum();
    assert!((statistic - freedom as f64).abs() < 5.0 * (2.0 * freedom as f64).sqrt(), "{statistic} for {freedom}");
}

#[test]
fn every_order_of_five_rows_is_as_likely() {
    let (randomness, mut counts) = (&mut randomness(), HashMap::new());
    (0..36_000).for_each(|_| *counts.entry(sources(&Permutation::random(5, randomness))).or_insert(0) += 1);
    assert_eq!(counts.len(), 120);
    assert_even(&Vec::from_iter(counts.into_values()), 119);
}

#[test]
fn every_row_is_as_likely_in_every_place() {
    let (randomness, mut counts) = (&mut randomness(), vec![0; 43 * 43]);
    for _ in 0..4000 {
        let sources = sources(&Permutation::random(43, randomness));
        sources.into_iter().enumerate().for_each(|(place, source)| counts[43 * place + source] += 1);
    }
    assert_even(&counts, 43 * 42);
}
