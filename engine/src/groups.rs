//! The groups that have names, and the test of those that have none.

use num_bigint::BigUint;
use proofmill_formats::electionguard::Generation;
use proofmill_kernels::{Curve, Group};
use serde::Deserialize;

use crate::primes::is_prime;
use crate::{Error, Result, electionguard};

/// ⌊2^3966·π⌋.
const PI: &str = "\
    C90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DDEF9519B3CD3A431B302B0A6DF25F1437\
    4FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7EDEE386BFB5A899FA5AE9F24117C4B1FE649286651ECE45B3D\
    C2007CB8A163BF0598DA48361C55D39A69163FA8FD24CF5F83655D23DCA3AD961C62F356208552BB9ED529077096966D670C354E4ABC9804\
    F1746C08CA18217C32905E462E36CE3BE39E772C180E86039B2783A2EC07A28FB5C55DF06F4C52C9DE2BCBF6955817183995497CEA956AE5\
    15D2261898FA051015728E5A8AAAC42DAD33170D04507A33A85521ABDF1CBA64ECFB850458DBEF0A8AEA71575D060C7DB3970F85A6E1E4C7\
    ABF5AE8CDB0933D71E8C94E04A25619DCEE3D2261AD2EE6BF12FFA06D98A0864D87602733EC86A64521F2B18177B200CBBE117577A615D6C\
    770988C0BAD946E208E24FA074E5AB3143DB5BFCE0FD108E4B82D120A92108011A723C12A787E6D788719A10BDBA5B2699C327186AF4E23C\
    1A946834B6150BDA2583E9CA2AD44CE8DBBBC2DB04DE8EF92E8EFC141FBECAA6287C59474E6BC05D99B2964FA090C3A2233BA186515BE7ED\
    1F612970CEE2D7AFB81BDD762170481CD0069127D5B05AA993B4EA988D8FDDC186FFB7DC90A6C08F4DF435C934028492";

type Make = fn() -> Group;

const PRIME_FIELD_GROUPS: [(&str, Make); 5] = [
    ("electionguard-1.0", || electionguard::prime_field_group(Generation::V1)),
    ("electionguard-2.0", || electionguard::prime_field_group(Generation::V2)),
    ("rfc3526-2048", || rfc3526(0)),
    ("rfc3526-3072", || rfc3526(1)),
    ("rfc3526-4096", || rfc3526(2)),
];

/// n and k of the safe primes 2^n − 2^(n − 64) − 1 + 2^64·(⌊2^(n − 130)·π⌋ + k) of RFC 3526.
const RFC_3526: [(usize, u32); 3] = [(2048, 124_476), (3072, 1_690_314), (4096, 240_904)];

fn rfc3526_prime((n, k): (usize, u32)) -> BigUint {
    let (pi, one) = (BigUint::parse_bytes(PI.as_bytes(), 16).expect("the constant is hex"), BigUint::from(1u8));
    (&one << n) - (&one << (n - 64)) - 1u8 + (((pi >> (4096 - n)) + k) << 64)
}

fn rfc3526(index: usize) -> Group {
    let p = rfc3526_prime(RFC_3526[index]);
    Group::modp(p.clone(), p >> 1, 2u8.into()).expect("2 is a square modulo these primes")
}

pub fn names() -> Vec<&'static str> {
    Curve::ALL.map(Curve::name).into_iter().chain(PRIME_FIELD_GROUPS.map(|(name, _)| name)).collect()
}

pub fn named(name: &str) -> Result<Group> {
    let modular = || PRIME_FIELD_GROUPS.iter().find(|(known, _)| *known == name).map(|(_, make)| make());
    let unknown = || Error::Usage(format!("there is no group \"{name}\": choose among {}", names().join(", ")));
    Curve::from_name(name).map(Group::curve).or_else(modular).ok_or_else(unknown)
}

/// The name of a group of RFC 3526.
pub fn rfc3526_name(p: &BigUint, g: &BigUint) -> Option<String> {
    let bits = RFC_3526.into_iter().find(|&it| rfc3526_prime(it) == *p && *g == 2u8.into())?.0;
    Some(format!("rfc3526-{bits}"))
}

/// The group of prime order q that g generates modulo the prime p, or why there is none.
pub fn modular(p: BigUint, q: BigUint, g: BigUint) -> std::result::Result<Group, String> {
    let group = Group::modp(p, q, g).map_err(|error| error.to_string())?;
    let known = RFC_3526.map(rfc3526_prime);
    for (name, number) in [("q", group.order()), ("p", group.modulus())] {
        let is_known =
            known.iter().any(|p| number == p || *number == p >> 1) || name == "p" && group.has_safe_modulus();
        if !is_known && !electionguard::is_standard_modulus(number) && !is_prime(number) {
            return Err(format!("unsupported group: {name} is not prime"));
        }
    }
    Ok(group)
}

/// A group's name, or p, q and g in hex.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum GroupChoice {
    Named(String),
    Modp([String; 3]),
}

impl GroupChoice {
    /// A group of prime order.
    pub fn group(&self) -> Result<Group> {
        match self {
            GroupChoice::Named(name) => named(name),
            GroupChoice::Modp(numbers) => {
                let [p, q, g] =
                    numbers.each_ref().map(|hex| BigUint::parse_bytes(hex.as_bytes(), 16).unwrap_or_default());
                modular(p, q, g).map_err(Error::Usage)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_primes_of_rfc_3526_pass_fermats_test() {
        for (index, (bits, _)) in RFC_3526.into_iter().enumerate() {
            let group = rfc3526(index);
            assert_eq!(group.modulus().bits(), bits as u64);
            assert_eq!(BigUint::from(3u8).modpow(group.order(), group.order()), 3u8.into());
        }
    }
}
