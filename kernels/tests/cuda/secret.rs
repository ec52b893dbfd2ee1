//! The constant-time kernels.

#[path = "../secret/cases.rs"]
mod cases;
#[path = "../secret/groups.rs"]
mod groups;

use std::sync::Arc;

use num_bigint::BigUint;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, Secrets};
use proofmill_kernels::{Curve, Error, Group, Kernels};

use crate::arithmetic::SIZE_CLASSES;
use crate::common::seeded;
use crate::peers::Peer;
use crate::scenario::{gpu, launches};
use cases::Cases;
use groups::{modular_oracle, power_group};

fn kernels(group: &Group) -> [Kernels; 1] {
    [Kernels::new(group.clone(), gpu().arithmetic(group).unwrap(), Arc::default())]
}

fn check(group: &Group, oracle: &dyn Fn(&BigUint) -> Vec<u8>) {
    let (mut cases, kernels) = (Cases::new(group, oracle), kernels(group));
    cases.pairs(&kernels);
    cases.powers(&kernels, 3, true, "fr", Some(2));
    cases.multi_powers(&kernels, 9, 2, Some(1));
}

fn check_curve<P: Peer>() {
    let generator = P::decode(&P::group().generator()).unwrap();
    check(&P::group(), &|log| generator.times(log).encode());
}

scenario!(every_curve_agrees_with_its_library, [""], || {
    for_each_peer!(check_curve);
});

scenario!(every_size_class_agrees_with_big_integers, ["REVERSE=1"], || {
    for group in SIZE_CLASSES.map(|bits| power_group(bits, 40)) {
        check(&group, &modular_oracle(&group));
    }
});

scenario!(exponents_of_full_length_are_right, ["MEMORY_POOLS=0"], || {
    let group = Group::curve(Curve::P256).uncompressed();
    let oracle = |log: &BigUint| group.power(&group.generator(), log);
    let (mut cases, kernels) = (Cases::new(&group, &oracle), kernels(&group));
    cases.powers(&kernels, 5, true, "fk", None);
    cases.multi_powers(&kernels, 3, 3, None);
});

// Identities, zero exponents and equal points against random ones. A branch on any of them would change a count.
scenario!(the_instructions_do_not_depend_on_the_secrets, [""], || {
    let curves = [Curve::P256, Curve::Ed25519, Curve::Ristretto255, Curve::Bls12381G1].map(Group::curve);
    for group in curves.into_iter().chain([Group::curve(Curve::P384).uncompressed(), power_group(2048, 40)]) {
        let (ring, generator, [kernels]) = (Ring::new(group.order()), group.generator(), kernels(&group));
        let random = Secrets::random_bits(&ring, 4, 8, &mut Randomness::seeded(&mut seeded(1)));
        let others = random.reveal().iter().flat_map(|log| group.power(&generator, log)).collect();
        let [zeros, ones] = [0, 1].map(|byte| Secrets::from_be_bytes(&ring, &[byte; 4], 1));
        let inputs = [(others, random), (group.identity().repeat(4), zeros), (generator.repeat(4), ones)];
        let counts = inputs.map(|(elements, exponents)| {
            let before = launches().len();
            kernels.secret_powers(Some(&elements), &[(SecretBase::Rows(&elements), &exponents)]).unwrap();
            Vec::from_iter(
                launches()[before..]
                    .iter()
                    .map(|it| ["kernel", "longest_warp", "multiplies"].map(|key| it[key].clone())),
            )
        });
        for other in &counts[1..] {
            assert_eq!(counts[0].iter().zip(other).find(|(a, b)| a != b), None, "{group:?}");
            assert_eq!(counts[0].len(), other.len());
        }
    }
});

const DEAD_KERNELS: [&str; 2] = ["SABOTAGE=nothing SABOTAGE_KERNEL=secret", "SABOTAGE=nothing SABOTAGE_KERNEL=scan"];

scenario!(a_dead_kernel_is_an_error, DEAD_KERNELS, || {
    for group in [Group::curve(Curve::P256), power_group(512, 40)] {
        let (generator, [kernels]) = (group.generator(), kernels(&group));
        let exponents = Secrets::from_be_bytes(&Ring::new(group.order()), &[200, 100], 1);
        let results = [
            kernels.secret_powers(None, &[(SecretBase::Fixed(&generator), &exponents)]),
            kernels.secret_multi_powers(&[generator.clone(), group.identity()].concat(), &exponents),
        ];
        assert!(results.iter().all(|result| matches!(result, Err(Error::WrongAnswer(_)))), "{results:?}");
    }
});
