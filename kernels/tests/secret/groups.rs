// Groups modulo numbers of any length, made without a search for primes. The CPU unit tests `include!` this file.

use num_bigint::BigUint;
use proofmill_kernels::Group;

/// A modulus of `bits` bits and an order of about `order_bits`: 4 has order 3^k modulo 3^(k + 1), and g is 1 modulo the
/// rest of the modulus.
pub fn power_group(bits: u64, order_bits: u64) -> Group {
    let q = BigUint::from(3u8).pow((order_bits as f64 / 3f64.log2()) as u32);
    let part = &q * 3u8;
    let rest = ((BigUint::from(1u8) << bits) / &part / 6u8 - 1u8) * 6u8 + 1u8;
    let g = &rest * (rest.modinv(&part).unwrap() * 3u8 % &part) + 1u8;
    let group = Group::modp(part * rest, q, g).unwrap();
    assert_eq!(group.modulus().bits(), bits);
    group
}

pub fn modular_oracle(group: &Group) -> impl Fn(&BigUint) -> Vec<u8> {
    move |log| group.encode(&BigUint::from_bytes_be(&group.generator()).modpow(log, group.modulus()))
}
