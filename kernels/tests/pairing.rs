//! G2, GT and hashing on BLS12-381.

use num_bigint::BigUint;
use proofmill_kernels::pairing::{G1, G2, Gt, Scalar};
use proofmill_kernels::secret::{Ring, Secrets};
use proofmill_kernels::{Curve, Group};
use serde_json::Value;

fn vectors(name: &str) -> Option<Vec<u8>> {
    let records =
        std::env::var("PROOFMILL_RECORDS").inspect_err(|_| eprintln!("skipped: PROOFMILL_RECORDS is not set"));
    Some(std::fs::read(format!("{}/groups/{name}", records.ok()?)).unwrap())
}

#[test]
fn pairings_are_bilinear_and_take_identities() {
    let (p, q, group) = (G1::hash(b"p", b"test"), G2::hash(b"q", b"test"), Group::curve(Curve::Bls12381G1));
    let (a, b, e) = (group.order() / 3u8, group.order() / 7u8, Gt::pairings(&[(p, q)]));
    assert_ne!(e, Gt::identity());
    assert_eq!(Gt::pairings(&[(p.power(&a), q.power(&b))]), e.power(&(&a * &b)));
    assert_eq!(Gt::pairings(&[(p, q), (G1::identity(), q), (p, G2::identity()), (p * p, q)]), e * e * e);
    assert_eq!(Gt::pairings(&[(p.power(&(group.order() - 1u8)), q), (p, q)]), Gt::identity());
    assert_eq!((Gt::pairings(&[]), q.power(&BigUint::ZERO)), (Gt::identity(), G2::identity()));
    assert_eq!(G1::generator().power(&a).encode()[..], group.power(&group.generator(), &a));
}

#[test]
fn scalars_and_secret_powers_agree_with_big_integers() {
    let q = &Curve::Bls12381G1.parameters().q;
    let (a, b) = (BigUint::from_bytes_be(&[0xfe; 64]) % q, BigUint::from(u128::MAX));
    let (x, y) = (Scalar::reduce(&[0xfe; 64]), Scalar::from(u128::MAX));
    assert_eq!(
        [x + y, x * y, -x, x.inverse(), -Scalar::default()].map(BigUint::from),
        [(&a + &b) % q, &a * &b % q, q - &a, a.modinv(q).unwrap(), BigUint::ZERO]
    );
    assert_eq!([&x.encode()[..], &q.to_bytes_be(), &[1]].map(Scalar::decode), [Some(x), None, None]);
    let (secret, g, h) = (Secrets::from_public(&Ring::new(q), &a), G1::generator(), G2::generator());
    assert_eq!((g.secret_power(&secret), h.secret_power(&secret)), (g.power(&a), h.power(&a)));
    assert_eq!([g * g.inverse(), G1::identity().inverse()], [G1::identity(); 2]);
}

#[test]
fn only_members_decode() {
    let group = Group::curve(Curve::Bls12381G1);
    assert_eq!(G1::decode(&group.identity()), Some(G1::identity()));
    assert_eq!([group.outsider().unwrap().0, group.non_element(), vec![0xc0]].map(|x| G1::decode(&x)), [None; 3]);
    // Half of these are on the curve, and next to no point of it is in G2.
    assert!((0..32).all(|x| G2::decode(&[&[0x80][..], &[0; 94], &[x]].concat()).is_none()));
}

#[test]
fn multiples_of_the_generator_of_g2() {
    let Some(file) = vectors("bls12-381/g2_compressed_valid_test_vectors.dat") else { return };
    assert_eq!(file.len(), 1000 * G2::BYTES);
    let multiples = std::iter::successors(Some(G2::identity()), |&point| Some(point * G2::generator()));
    for (bytes, point) in file.chunks(G2::BYTES).zip(multiples) {
        assert_eq!((G2::decode(bytes), &point.encode()[..]), (Some(point), bytes));
    }
}

#[test]
fn hashing_matches_the_vectors_of_the_rfc() {
    let p = Curve::Bls12381G1.parameters().p.clone();
    for group in ["G1", "G2"] {
        let Some(file) = vectors(&format!("rfc9380/BLS12381{group}_XMD_SHA-256_SSWU_RO_.json")) else { return };
        let file: Value = serde_json::from_slice(&file).unwrap();
        let (tag, cases) = (file["dst"].as_str().unwrap().as_bytes(), file["vectors"].as_array().unwrap());
        assert_eq!(cases.len(), 5);
        for case in cases {
            // In the encoding the imaginary part comes first, and decides the sign.
            let parts =
                |name: &str| Vec::from_iter(case["P"][name].as_str().unwrap().rsplit(',').map(const_hex::decode));
            let mut expected: Vec<u8> = parts("x").into_iter().flat_map(Result::unwrap).collect();
            expected[0] |= if BigUint::from_bytes_be(parts("y")[0].as_ref().unwrap()) > &p / 2u8 { 0xa0 } else { 0x80 };
            let message = case["msg"].as_str().unwrap().as_bytes();
            let found = if group == "G1" {
                G1::hash(message, tag).encode().to_vec()
            } else {
                G2::hash(message, tag).encode().to_vec()
            };
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn products_of_powers_in_gt_agree_with_the_binary_method() {
    let q = Group::curve(Curve::Bls12381G1).order().clone();
    let bases = [b"a", b"b", b"c"].map(|name| Gt::pairings(&[(G1::hash(name, b"test"), G2::generator())]));
    let exponents = [&q - 1u8, &q / 3u8, &q / 7u8];
    let expected = bases.iter().zip(&exponents).fold(Gt::identity(), |product, (base, x)| product * base.power(x));
    assert_eq!(Gt::multi_power(&bases.each_ref(), &proofmill_kernels::Exponents::of(255, &exponents)), expected);
    let bytes = exponents.map(|x| x.to_bytes_be());
    assert_eq!(Gt::secret_multi_power(&[0, 1, 2].map(|i| (bases[i], &bytes[i][..]))), expected);
    assert_eq!(expected * expected.inverse(), Gt::identity());

    let mut encoding = expected.encode();
    assert_eq!(Gt::decode(&encoding), Some(expected));
    encoding[100] ^= 1;
    assert_eq!([&encoding[..], &[0; Gt::BYTES], &[0xff; Gt::BYTES], &[]].map(Gt::decode), [None; 4]);
}
