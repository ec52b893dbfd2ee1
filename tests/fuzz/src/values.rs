//! JSON, numbers, group elements and messages. Where there is a second implementation, the two must agree.

use std::sync::LazyLock;

use num_bigint::BigUint;
use proofmill_engine::groups;
use proofmill_formats::json::{self, Json};
use proofmill_formats::spelling;
use proofmill_kernels::pairing::{G1, G2, Gt};
use proofmill_kernels::{Curve, Group, Kernels, cpu};

use crate::sample::Case;

pub fn json(Case { bytes, .. }: &Case) {
    let Ok(text) = json::text(bytes) else { return };
    if Json::parse(bytes, 1 << 10).is_ok() {
        serde_json::from_str::<serde_json::Value>(text).unwrap();
    }
    let plain = text.parse::<BigUint>().ok().filter(|number| number.bits() <= 4096 && number.to_string() == text);
    assert_eq!(spelling::number(text).ok(), plain);
    let mut out = [0; 13];
    let filled = spelling::fill(text, &mut out).ok().map(|()| BigUint::from_bytes_be(&out));
    assert_eq!(filled, plain.filter(|number| number.bits() <= 8 * 13));
    spelling::from_base64(text).iter().for_each(|hash| assert_eq!(spelling::base64(hash), text));
}

/// For each group, by its name, the kernels of every instruction set.
static KERNELS: LazyLock<Vec<(&str, Kernels)>> = LazyLock::new(|| {
    let named = groups::names().into_iter().map(|name| (name, groups::named(name).unwrap()));
    let groups = named.chain([(Curve::P256.name(), Group::curve(Curve::P256).uncompressed())]);
    let open = |group: &Group, isa| {
        Kernels::new(group.clone(), cpu::arithmetic(&group.signed(), isa).unwrap(), Default::default())
    };
    let each = |(name, group)| cpu::Isa::available().into_iter().map(move |isa| (name, open(&group, isa)));
    groups.flat_map(each).collect()
});

/// The kernels accept what the plain implementation does, and an element has one encoding.
pub fn elements(case: &Case) {
    let cut = |width: usize| Vec::from_iter(case.bytes.iter().copied().chain(std::iter::repeat(0)).take(width));
    for (_, kernels) in KERNELS.iter().filter(|(name, _)| *name == case.name()) {
        let (group, element) = (kernels.group(), cut(kernels.group().element_bytes()));
        let (column, decoded) = kernels.decode(&element).unwrap();
        assert_eq!(decoded, [group.decodes(&element)]);
        if decoded[0] {
            assert_eq!(kernels.encode(&column).unwrap(), element);
            assert_eq!(kernels.non_members(&column).unwrap().is_empty(), group.contains(&element));
        }
    }
    G1::decode(case.bytes).inspect(|point| assert_eq!(point.encode(), case.bytes));
    G2::decode(case.bytes).inspect(|point| assert_eq!(point.encode(), case.bytes));
    Gt::decode(case.bytes).inspect(|value| assert_eq!(value.encode(), case.bytes));
}

pub fn messages(case: &Case) {
    let path = case.as_file();
    _ = [None, Some("message")].map(|column| proofmill_formats::messages::read(&path, column));
}
