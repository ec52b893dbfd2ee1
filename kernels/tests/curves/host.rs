//! The curves' host arithmetic.

use num_bigint::BigUint;
use proofmill_kernels::{Curve, Group};

#[test]
fn the_generator_has_the_stated_order_and_the_outsider_has_not() {
    for curve in Curve::ALL {
        assert_eq!(Curve::from_name(curve.name()), Some(curve));
        let group = Group::curve(curve);
        let (g, q) = (group.generator(), group.order());
        assert!(group.contains(&g) && g != group.identity() && group.contains(&group.identity()), "{curve:?}");
        assert_eq!(group.power(&g, q), group.identity(), "{curve:?}");
        assert_eq!(group.power(&g, &(q - 1u8)), group.inverse(&g), "{curve:?}");
        assert_eq!(group.multiply(&g, &g), group.power(&g, &BigUint::from(2u8)), "{curve:?}");
        assert_eq!(group.multiply(&g, &group.inverse(&g)), group.identity(), "{curve:?}");
        assert!(!group.decodes(&group.non_element()), "{curve:?}");
        assert_eq!(group.outsider().is_some(), matches!(curve, Curve::Ed25519 | Curve::Bls12381G1));
        if let Some((outsider, power)) = group.outsider() {
            assert!(group.decodes(&outsider) && !group.contains(&outsider) && power != group.identity(), "{curve:?}");
        }
    }
}
