//! A party's keys: one that signs its step, and one that decrypts if its role has that.
//!
//! Both are proven to be held, for this set-up and this party. Otherwise the last party could publish its key divided
//! by the others', and decrypt alone.

use std::path::Path;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{PrivateDecryptingKey, PublicEncryptingKey};
use aws_lc_rs::signature::{self, Ed25519KeyPair, KeyPair, RsaKeyPair, UnparsedPublicKey};
use proofmill_formats::mix::{Hex, Party, PublicKey};
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, SecretBytes, Secrets};

use super::onion::{self, failed};
use super::rules::{Rules, scalar_bytes};
use super::transcript::{Digest, Transcript};
use crate::Result;
use crate::job::Session;
use crate::key_file::KeyFile;
use crate::secret_powers::powers;
use crate::statement::scalar;

/// It holds the seed of the signing key, and then the other key. With a damaged one, a router would drop every onion.
const FILE: KeyFile = KeyFile { name: "a secret key from `proofmill mix keys`", heading: b"proofmill mix key 1\n" };
const SEED_BYTES: usize = 32;

pub struct SecretKey {
    seed: SecretBytes,
    /// A big-endian scalar, RSA in PKCS #8, or nothing.
    pub decryption: SecretBytes,
}

fn statement(label: &str, rules: &Rules, party: Party, key: &PublicKey) -> Transcript {
    Transcript::new(label).with(rules.digest).with(party.to_string()).with(&key.signing.0).with(&key.encryption.0)
}

impl SecretKey {
    pub fn generate(
        rules: &Rules,
        party: Party,
        randomness: &mut Randomness,
        session: &Session,
    ) -> Result<(Self, PublicKey)> {
        let mut secret = Self { seed: randomness.bytes(SEED_BYTES), decryption: SecretBytes::zeros(0) };
        let mut public = PublicKey::unsigned(secret.signing_key()?, Vec::new());
        if let Some(bits) = rules.setup.rsa_bits {
            let key = PrivateDecryptingKey::generate(onion::key_size(bits)?).map_err(failed)?;
            secret.decryption = key.as_der().map_err(failed)?.as_ref().to_vec().into();
            public.encryption = Hex(key.public_key().as_der().map_err(failed)?.as_ref().to_vec());
            let (claim, mut proof) = (statement("possession", rules, party, &public), vec![0; bits as usize / 8]);
            let signer = RsaKeyPair::from_pkcs8(secret.decryption.expose()).map_err(failed)?;
            signer
                .sign(&signature::RSA_PSS_SHA256, &SystemRandom::new(), &claim.digest(), &mut proof)
                .map_err(failed)?;
            public.possession = Hex(proof);
        } else if rules.decrypts(party) {
            // K = g^d, T = g^k, and s = k + c·d.
            let (group, ring) = (rules.group(), Ring::new(rules.group().order()));
            let [d, k] = [(); 2].map(|()| Secrets::random_nonzero(&ring, 1, randomness));
            let bases = group.generator().repeat(2);
            let both =
                powers(session, group, None, &[(SecretBase::Rows(&bases), &Secrets::concat([&d, &k]))])?.reveal();
            let (key, commitment) = both.split_at(group.element_bytes());
            public.encryption = Hex(key.to_vec());
            let c = statement("possession", rules, party, &public).with(commitment).challenge();
            let s = k.add(&d.mul(&Secrets::from_public(&ring, &c))).to_be_bytes(scalar_bytes(group));
            public.possession = Hex([commitment, s.expose()].concat());
            secret.decryption = d.to_be_bytes(scalar_bytes(group));
        }
        let claim = statement("key", rules, party, &public).with(&public.possession.0).digest();
        public.signature = Hex(secret.sign(&claim)?);
        Ok((secret, public))
    }

    fn signer(&self) -> Result<Ed25519KeyPair> {
        Ed25519KeyPair::from_seed_unchecked(self.seed.expose()).map_err(failed)
    }

    pub fn signing_key(&self) -> Result<Vec<u8>> {
        Ok(self.signer()?.public_key().as_ref().to_vec())
    }

    pub fn sign(&self, digest: &Digest) -> Result<Vec<u8>> {
        Ok(self.signer()?.try_sign(digest).map_err(failed)?.as_ref().to_vec())
    }

    pub fn exponent(&self, group: &Group) -> Secrets {
        Secrets::from_be_bytes(&Ring::new(group.order()), self.decryption.expose(), scalar_bytes(group))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        FILE.write(DraftFile::private(path)?, &[self.seed.expose(), self.decryption.expose()])
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (content, short) =
            (FILE.read(path)?, || proofmill_formats::Error::malformed(path.display(), "it holds no key"));
        let (seed, decryption) = content.expose().split_at_checked(SEED_BYTES).ok_or_else(short)?;
        Ok(Self { seed: seed.to_vec().into(), decryption: decryption.to_vec().into() })
    }
}

pub fn is_signed(key: &PublicKey, digest: &Digest, signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&signature::ED25519, &key.signing.0).verify(digest, signature).is_ok()
}

/// What is wrong with a published key.
pub fn flaw(rules: &Rules, party: Party, key: &PublicKey) -> Option<&'static str> {
    let (claim, element, proof) = (statement("possession", rules, party, key), &key.encryption.0, &key.possession.0);
    let is_held = if let Some(bits) = rules.setup.rsa_bits {
        if !PublicEncryptingKey::from_der(element).is_ok_and(|key| key.key_size_bits() == bits as usize) {
            return Some("it is not an RSA key of the cascade's size");
        }
        UnparsedPublicKey::new(&signature::RSA_PSS_2048_8192_SHA256, element).verify(&claim.digest(), proof).is_ok()
    } else if rules.decrypts(party) {
        let group = rules.group();
        if element.len() != group.element_bytes() || !group.contains(element) || *element == group.identity() {
            return Some("the key is the identity, or not a member of the group");
        }
        // T = g^s / K^c
        proof.len() == group.element_bytes() + scalar_bytes(group) && {
            let (commitment, s) = proof.split_at(group.element_bytes());
            let (c, s) = (claim.with(commitment).challenge(), scalar(s));
            let divisor = group.inverse(&group.power(element, &c));
            s < *group.order() && group.multiply(&group.power(&group.generator(), &s), &divisor) == commitment
        }
    } else {
        element.is_empty() && proof.is_empty()
    };
    let signed = statement("key", rules, party, key).with(proof).digest();
    match () {
        () if !is_held => Some("the proof of possession does not hold for this party of this cascade"),
        () if key.signing.0.len() != 32 || !is_signed(key, &signed, &key.signature.0) => {
            Some("the signature does not hold for this party of this cascade")
        }
        () => None,
    }
}
