//! IFMA on its model. Only here do the curves' elements carry their weights.

#[allow(dead_code)]
mod cases {
    use crate as proofmill_kernels;
    include!("../../../tests/secret/cases.rs");
}
#[allow(dead_code)]
mod groups {
    use crate as proofmill_kernels;
    include!("../../../tests/secret/groups.rs");
}

use crate::cpu::lanes::{Ifma, Model};
use crate::cpu::on_lanes;
use crate::{Curve, Group, Kernels};

#[test]
fn the_model_runs_every_secret_kernel() {
    let curves = [Curve::P256, Curve::P384, Curve::Ed25519, Curve::Ristretto255, Curve::Bls12381G1].map(Group::curve);
    for group in curves.into_iter().chain([1025, 3072].map(|bits| groups::power_group(bits, 90))) {
        let kernels = [Kernels::new(group.clone(), on_lanes(Ifma(Model), Ifma(Model), &group), Default::default())];
        let oracle = |log: &_| group.power(&group.generator(), log);
        let mut cases = cases::Cases::new(&group, &oracle);
        cases.pairs(&kernels);
        cases.powers(&kernels, 9, true, "fr", None);
        cases.multi_powers(&kernels, 9, 2, Some(3));
    }
}

#[test]
fn a_group_up_to_sign_is_refused() {
    let group = Group::up_to_sign(23u8.into(), 2u8.into()).unwrap();
    let kernels = Kernels::new(group.clone(), on_lanes(Ifma(Model), Ifma(Model), &group), Default::default());
    assert!(matches!(kernels.secret_powers(None, &[]), Err(crate::Error::Group(_))));
}
