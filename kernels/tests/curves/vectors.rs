//! Published vectors, from `groups/` in the folder that `PROOFMILL_RECORDS` names.

use std::io::Write;
use std::path::PathBuf;

use num_bigint::BigUint;
use proofmill_kernels::{Base, Curve, Encoding, Group, Row, Term};
use serde_json::Value;

use crate::kernels;

fn read(name: &str) -> Option<Vec<u8>> {
    let Some(records) = std::env::var_os("PROOFMILL_RECORDS") else {
        // The harness does not capture this.
        std::io::stderr().write_all(format!("skipping {name}: PROOFMILL_RECORDS is not set\n").as_bytes()).unwrap();
        return None;
    };
    Some(std::fs::read(PathBuf::from(records).join("groups").join(name)).unwrap())
}

fn json(name: &str) -> Option<Value> {
    read(name).map(|bytes| serde_json::from_slice(&bytes).unwrap())
}

fn hex(value: &Value) -> Vec<u8> {
    const_hex::decode(value.as_str().unwrap()).unwrap()
}

fn items(value: &Value, count: usize) -> &[Value] {
    assert_eq!(value.as_array().unwrap().len(), count);
    value.as_array().unwrap()
}

/// Entry i is i times the generator.
fn check_multiples(curve: Curve, encoded: &[u8]) {
    for kernels in kernels(curve) {
        let (column, valid) = kernels.decode(encoded).unwrap();
        assert!(valid.iter().all(|&valid| valid) && kernels.non_members(&column).unwrap().is_empty());
        assert!(kernels.encode(&column).unwrap() == encoded);
        for base in [Base::Fixed(0), Row::new(0, 1).into()] {
            let terms: Vec<[Term; 1]> = (0..valid.len()).map(|i| [(base, i.into())]).collect();
            let lists = Vec::from_iter(terms.iter().map(|terms| &terms[..]));
            assert!(kernels.evaluate(&[&column], &[kernels.group().generator()], &lists).unwrap() == encoded);
        }
    }
}

fn compress(curve: Curve, [x, y]: [BigUint; 2]) -> Vec<u8> {
    let group = Group::curve(curve);
    let (number, flags, reversed) = match curve.parameters().encoding {
        Encoding::Sec1 => (x, 2 | u8::from(y.bit(0)), false),
        Encoding::Xy => unreachable!("no curve has it by default"),
        Encoding::Zcash => (x, 0x80 | u8::from(y > group.modulus() >> 1) << 5, false),
        Encoding::Rfc8032 | Encoding::Rfc9496 => (y, u8::from(x.bit(0)) << 7, true),
    };
    let mut bytes = group.encode(&number);
    bytes[0] |= flags;
    if reversed { bytes.into_iter().rev().collect() } else { bytes }
}

#[test]
fn multiples_of_the_bls12_381_generator() {
    let Some(encoded) = read("bls12-381/g1_compressed_valid_test_vectors.dat") else { return };
    assert_eq!(encoded.len(), 1000 * 48);
    check_multiples(Curve::Bls12381G1, &encoded);
}

#[test]
fn ristretto255_multiples_refusals_and_elements() {
    let Some(vectors) = json("rfc9496/ristretto255.json") else { return };
    check_multiples(
        Curve::Ristretto255,
        &Vec::from_iter(items(&vectors["generator_multiples"], 16).iter().flat_map(hex)),
    );
    let invalid =
        Vec::from_iter(items(&vectors["invalid_encodings"], 29).iter().flat_map(|case| hex(&case["encoding"])));
    let derived =
        Vec::from_iter(items(&vectors["element_derivation"], 11).iter().flat_map(|case| hex(&case["output"])));
    assert!(!invalid.chunks(32).any(|bytes| Group::curve(Curve::Ristretto255).decodes(bytes)));
    for kernels in kernels(Curve::Ristretto255) {
        assert_eq!(kernels.decode(&invalid).unwrap().1, [false; 29]);
        assert_eq!(kernels.encode(&kernels.decode(&derived).unwrap().0).unwrap(), derived);
    }
}

/// The last step of hashing to a curve, P = h·(Q0 + Q1), where Q0 and Q1 are anywhere on the curve.
#[test]
fn sums_and_cofactors_of_rfc_9380() {
    for (curve, suite, cofactor) in [
        (Curve::P256, "P256_XMD_SHA-256_SSWU", 1u64),
        (Curve::P384, "P384_XMD_SHA-384_SSWU", 1),
        (Curve::Ed25519, "edwards25519_XMD_SHA-512_ELL2", 8),
        (Curve::Bls12381G1, "BLS12381G1_XMD_SHA-256_SSWU", 0xd201000000010001),
    ] {
        let Some(suite) = json(&format!("rfc9380/{suite}_RO_.json")) else { return };
        for vector in items(&suite["vectors"], 5) {
            let point =
                |name| compress(curve, ["x", "y"].map(|axis| BigUint::from_bytes_be(&hex(&vector[name][axis]))));
            let points = ["Q0", "Q1", "P"].map(point);
            let outsiders = Vec::from_iter((0..2).filter(|&row| !Group::curve(curve).contains(&points[row])));
            for kernels in kernels(curve) {
                let (column, valid) = kernels.decode(&points.concat()).unwrap();
                let terms = [0, 1].map(|row| (Row::new(0, row).into(), cofactor.into()));
                assert_eq!(valid, [true; 3]);
                assert_eq!(kernels.evaluate(&[&column], &[], &[&terms]).unwrap(), points[2]);
                assert_eq!(kernels.non_members(&column).unwrap(), outsiders);
            }
        }
    }
}
