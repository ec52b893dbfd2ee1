//! The constant-time kernels on every instruction set of this processor, against independent libraries.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use num_bigint::BigUint;
use p521::elliptic_curve::group::GroupEncoding;
use proofmill_kernels::cpu::{self, Isa};
use proofmill_kernels::secret::{Ring, SecretBase, Secrets};
use proofmill_kernels::{Curve, Error, Group, Kernels};

use crate::cases::Cases;
use crate::groups::{modular_oracle, power_group};
use crate::peers::Peer;
use crate::randomness;

nist!(p521::ProjectivePoint, Curve::P521);

fn back_ends(group: &Group) -> Vec<Kernels> {
    let kernels = |isa| Kernels::new(group.clone(), cpu::arithmetic(group, isa).unwrap(), Arc::default());
    Isa::available().into_iter().map(kernels).collect()
}

fn check_small_calls(group: &Group, oracle: &dyn Fn(&BigUint) -> Vec<u8>) {
    let (mut cases, back_ends) = (Cases::new(group, oracle), back_ends(group));
    cases.pairs(&back_ends);
    for (rows, with_factors, terms) in [(1, false, "f"), (9, true, "ff"), (33, false, "f"), (7, true, "rfk")] {
        cases.powers(&back_ends, rows, with_factors, terms, None);
    }
    for (rows, with_factors, terms) in [(0, true, "fr"), (3, true, ""), (1, false, ""), (5, false, "rrkrrf")] {
        cases.powers(&back_ends, rows, with_factors, terms, Some(2));
    }
    for (n, k, bytes) in [(0, 1, None), (2, 0, None), (1, 1, Some(1)), (23, 2, None), (3, 12, None), (5, 3, Some(9))] {
        cases.multi_powers(&back_ends, n, k, bytes);
    }
}

fn peer_oracle<P: Peer>() -> impl Fn(&BigUint) -> Vec<u8> {
    let generator = P::decode(&P::group().generator()).unwrap();
    move |log| generator.times(log).encode()
}

fn check_curve<P: Peer>() {
    check_small_calls(&P::group(), &peer_oracle::<P>());
}

#[test]
fn small_calls_agree_with_the_curves_libraries() {
    for_each_peer!(check_curve);
    check_curve::<p521::ProjectivePoint>();
}

/// No library here has P-192 or this encoding, so these are held to plain big-integer arithmetic.
#[test]
fn small_calls_agree_with_the_host_on_p192_and_uncompressed_points() {
    for group in [Group::curve(Curve::P192), Group::curve(Curve::P256).uncompressed()] {
        check_small_calls(&group, &|log| group.power(&group.generator(), log));
    }
}

#[test]
fn small_calls_agree_with_big_integers_modulo_p() {
    for (bits, order_bits) in [(100, 90), (1025, 1015), (2048, 256), (3072, 613), (4096, 160)] {
        let group = power_group(bits, order_bits);
        check_small_calls(&group, &modular_oracle(&group));
    }
}

/// Several tiles, parts of tables and shares of the bases; and combs that grow, then serve shorter exponents.
#[test]
fn large_calls_are_right_on_any_number_of_threads() {
    let modular = power_group(520, 256);
    type Oracle<'a> = &'a (dyn Fn(&BigUint) -> Vec<u8> + Sync);
    let oracles: [(_, Oracle); 3] = [
        (Group::curve(Curve::P256), &peer_oracle::<p256::ProjectivePoint>()),
        (Group::curve(Curve::Ristretto255), &peer_oracle::<curve25519_dalek::RistrettoPoint>()),
        (modular.clone(), &modular_oracle(&modular)),
    ];
    for ((group, oracle), threads) in oracles.into_iter().zip([2, 1, 3]) {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (mut cases, back_ends) = (Cases::new(&group, oracle), back_ends(&group));
            for (rows, terms, bytes) in
                [(20, "fff", Some(3)), (2500, "ff", None), (70, "fff", Some(5)), (1100, "r", Some(2))]
            {
                cases.powers(&back_ends, rows, true, terms, bytes);
            }
            for (n, k, bytes) in
                [(4300, 1, None), (2100, 19, Some(1)), (1030, 70, Some(2)), (3, 1100, None), (140, 70, Some(3))]
            {
                cases.multi_powers(&back_ends, n, k, bytes);
            }
        });
    }
}

#[test]
fn exponents_from_another_ring_are_taken_as_integers() {
    let (group, ring) = (Group::curve(Curve::P256), Ring::new(&BigUint::from(3u8).pow(200)));
    let (exponents, generator) = (Secrets::random(&ring, 1, &mut randomness()), group.generator());
    let expected = peer_oracle::<p256::ProjectivePoint>()(&exponents.reveal()[0]);
    for (kernels, base) in back_ends(&group).iter().zip([SecretBase::Fixed, SecretBase::Rows].iter().cycle()) {
        assert_eq!(kernels.secret_powers(None, &[(base(&generator), &exponents)]).unwrap().expose(), expected);
        assert_eq!(kernels.secret_multi_powers(&generator, &exponents).unwrap().expose(), expected);
    }
}

#[test]
fn a_kept_comb_spares_the_squarings() {
    let group = power_group(1024, 1000);
    let (kernels, exponents) =
        (&back_ends(&group)[0], Secrets::random(&Ring::new(group.order()), 1, &mut randomness()));
    let [first, second] = [(); 2].map(|()| {
        let before = kernels.spent();
        kernels.secret_powers(None, &[(SecretBase::Fixed(&group.generator()), &exponents)]).unwrap();
        kernels.spent() - before
    });
    assert!(first > 1000 && second < 500, "{first} and {second} products");
}

#[test]
fn a_call_can_be_interrupted() {
    let group = Group::curve(Curve::P256);
    let kernels =
        Kernels::new(group.clone(), cpu::arithmetic(&group, Isa::best()).unwrap(), Arc::new(AtomicBool::new(true)));
    let exponents = Secrets::random(&Ring::new(group.order()), 3, &mut randomness());
    assert_eq!(kernels.secret_multi_powers(&group.generator(), &exponents).unwrap_err(), Error::Interrupted);
}
