//! Cheats that take a party's own keys and hashes, which the end-to-end tests cannot make.

use proofmill_formats::mix::{Column, GroupName, Hex, Kind, Party, PublicKey, Role, Setup};
use proofmill_kernels::secret::Randomness;

use super::rules::Rules;
use super::transcript::Transcript;
use super::{keys, padding};
use crate::job::{Backend, Options, Session};

fn rules(kind: Kind, group: Option<&str>) -> Rules {
    let setup = Setup {
        version: 1,
        name: String::new(),
        nonce: Hex(Vec::new()),
        kind,
        routers: 1,
        receivers: group.is_some().into(),
        group: group.map(|name| GroupName::Named(name.to_owned())),
        rsa_bits: group.is_none().then_some(2048),
        message_bytes: 3,
        binary: false,
        minimum: 1,
    };
    Rules::new(setup).unwrap()
}

#[test]
fn a_plaintext_that_no_honest_sender_makes_is_no_message() {
    let onions = Column::new(4, b"ok\x80\0\xff\x80\0\0".to_vec());
    assert_eq!(padding::unpad(&rules(Kind::Hybrid, None), &[onions]).unwrap(), [Some(b"ok".to_vec()), None]);
    let rules = rules(Kind::Universal, Some("rfc3526-2048"));
    assert_eq!(rules.embedding().extract(&rules.group().generator()), None);
}

/// The library also takes a key in DER, under which one signer would pass for two.
#[test]
fn a_signing_key_has_one_spelling() {
    let (rules, party) = (rules(Kind::Universal, Some("p256")), Party { role: Role::Router, number: 1 });
    let session = Session::local(Options { backend: Backend::Cpu, ..Options::default() }, Default::default()).unwrap();
    let (secret, public) = keys::SecretKey::generate(&rules, party, &mut Randomness::system(), &session).unwrap();
    let flaw = |prefix: &[u8]| {
        let mut key = PublicKey::unsigned([prefix, &public.signing.0].concat(), Vec::new());
        let signed = Transcript::new("key").with(rules.digest).with(party.to_string()).with(&key.signing.0);
        key.signature = Hex(secret.sign(&signed.with("").with("").digest()).unwrap());
        keys::flaw(&rules, party, &key)
    };
    assert_eq!(flaw(b""), None);
    assert!(flaw(b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\0").is_some());
}
