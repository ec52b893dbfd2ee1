//! Bad rows are named, and only they.

use std::sync::atomic::{AtomicUsize, Ordering};

use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::{Arithmetic, Chains, Column, Curve, Encoding, Error, Group, Kernels, Result, Row};
use rand::RngExt;

use crate::cases::full_torsion;
use crate::common::seeded;
use crate::kernels;

/// The encodings of the generator's first multiples.
fn members(kernels: &Kernels, count: usize) -> Vec<u8> {
    let mut column = kernels.decode(&kernels.group().generator()).unwrap().0;
    while column.rows() < count {
        let (rows, row) = (column.rows(), |row| Row::new(0, row));
        let multiple = |k: usize| if k < rows { vec![row(k)] } else { vec![row(k - rows), row(rows - 1)] };
        column = kernels.products(&[&column], &(0..count.min(2 * rows)).map(multiple).collect()).unwrap();
    }
    kernels.encode(&column).unwrap()
}

/// A point whose coordinate has had p added to it.
fn non_canonical(group: &Group, encoding: Encoding) -> Vec<u8> {
    let write = |number| {
        let mut bytes = group.encode(&number);
        match encoding {
            Encoding::Sec1 => bytes[0] |= 2,
            Encoding::Xy => unreachable!("no curve has it by default"),
            Encoding::Zcash => bytes[0] |= 0x80,
            Encoding::Rfc8032 | Encoding::Rfc9496 => bytes.reverse(),
        }
        bytes
    };
    write(group.modulus() + (0..19u8).find(|&small| group.decodes(&write(small.into()))).unwrap())
}

/// The rows that do not decode, and those outside the subgroup.
fn verdict(kernels: &Kernels, bytes: &[u8]) -> (Vec<usize>, Vec<usize>) {
    let (column, valid) = kernels.decode(bytes).unwrap();
    ((0..valid.len()).filter(|&row| !valid[row]).collect(), kernels.non_members(&column).unwrap())
}

#[test]
fn one_bad_row_is_named_among_a_hundred_thousand() {
    let rng = &mut seeded(1);
    for curve in [Curve::P256, Curve::P384, Curve::Ed25519, Curve::Ristretto255, Curve::Bls12381G1] {
        let kernels = kernels(curve).remove(0);
        let (group, good) = (kernels.group(), members(&kernels, 100_000));
        let undecodable = [group.non_element(), non_canonical(group, curve.parameters().encoding)];
        let torsion = full_torsion(curve).map(|torsion| group.multiply(&group.generator(), &torsion));
        let outsiders = torsion.into_iter().chain(group.outsider().filter(|_| curve == Curve::Ed25519).map(|x| x.0));
        for bad in undecodable.iter().cloned().chain(outsiders) {
            let row = rng.random_range(0..=100_000);
            let (before, after) = good.split_at(row * bad.len());
            let expected = if undecodable.contains(&bad) { (vec![row], vec![]) } else { (vec![], vec![row]) };
            assert_eq!(verdict(&kernels, &[before, &bad, after].concat()), expected, "{curve:?}");
        }
    }
}

/// Modulo p = 2q + 1, where half of all elements are outside the subgroup.
fn safe_prime_kernels() -> Kernels {
    let p = (num_bigint::BigUint::from(1u8) << 256u32) - 36113u32;
    let group = Group::modp(p.clone(), p >> 1, 4u8.into()).unwrap();
    Kernels::new(group.clone(), cpu::arithmetic(&group, Isa::best()).unwrap(), Default::default())
}

#[test]
fn all_outsiders_are_named_even_if_their_torsion_cancels() {
    let curves = [kernels(Curve::Ed25519), kernels(Curve::Bls12381G1).drain(..1).collect()];
    for kernels in curves.into_iter().flatten().chain([safe_prime_kernels()]) {
        let (group, (outsider, _)) = (kernels.group(), kernels.group().outsider().unwrap());
        let outsiders = [group.inverse(&outsider), outsider];
        let cases: [(usize, Vec<usize>); 6] = [
            (1, vec![0]),
            (9, vec![8]),
            (3000, vec![]),
            (3000, vec![0, 2999]),
            (3000, vec![5, 6, 1499, 1500, 2001, 2002]),
            (600, (0..600).collect()),
        ];
        for (count, bad) in cases {
            let mut bytes = members(&kernels, count);
            for (&row, outsider) in bad.iter().zip(outsiders.iter().cycle()) {
                bytes[row * outsider.len()..][..outsider.len()].copy_from_slice(outsider);
            }
            let column = kernels.decode(&bytes).unwrap().0;
            assert_eq!(kernels.non_members(&column).unwrap(), bad, "{group:?}");
            if count < 1000 {
                assert_eq!(kernels.non_members_exactly(&column).unwrap(), bad, "{group:?}");
            }
        }
        assert_eq!(verdict(&kernels, &[]), (vec![], vec![]));
    }
}

/// A device whose one call to `chains` gives only identities.
struct Lapse(Box<dyn Arithmetic>, AtomicUsize);

impl Arithmetic for Lapse {
    fn load(&self, elements: &[u8]) -> Result<(Column, Vec<bool>)> {
        self.0.load(elements)
    }

    fn store(&self, column: &Column) -> Result<Vec<u8>> {
        self.0.store(column)
    }

    fn chains(&self, chains: &Chains) -> Result<Column> {
        match self.1.fetch_sub(1, Ordering::Relaxed) {
            0 => self.0.chains(&Chains::new(&[], &[], &vec![0; chains.count() + 1], 0)),
            _ => self.0.chains(chains),
        }
    }

    fn tile_rows(&self) -> usize {
        self.0.tile_rows()
    }
}

#[test]
fn a_kernel_that_does_nothing_cannot_pass_an_outsider() {
    let group = Group::curve(Curve::Ed25519);
    let bytes = [members(&kernels(Curve::Ed25519)[0], 999), group.outsider().unwrap().0].concat();
    for call in 0..20 {
        let device = Lapse(cpu::arithmetic(&group, Isa::best()).unwrap(), call.into());
        let kernels = Kernels::new(group.clone(), Box::new(device), Default::default());
        match kernels.non_members(&kernels.decode(&bytes).unwrap().0) {
            Ok(rows) => assert_eq!(rows, [999], "call {call}"),
            Err(error) => assert!(matches!(error, Error::WrongAnswer(_)), "call {call}"),
        }
    }
}
