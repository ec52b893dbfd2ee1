//! Encryption of a job's messages, so that a cluster's object store and spill files hold no secret.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use proofmill_kernels::secret::Secrecy;

use crate::{Error, Result};

/// AES-256-GCM under a key that one job's driver and workers share. Without a key, messages pass as they are.
#[derive(Default)]
pub struct Seal {
    key: Option<RandomizedNonceKey>,
    /// What is opened may be a secret before anything knows its type.
    _secrecy: Option<Secrecy>,
}

fn broken<E>(_: E) -> Error {
    Error::Internal("a message between driver and worker does not have the job's seal".to_owned())
}

impl Seal {
    pub fn new(key: Option<&[u8]>) -> Result<Self> {
        let key = key.map(|key| RandomizedNonceKey::new(&AES_256_GCM, key)).transpose().map_err(broken)?;
        Ok(Self { _secrecy: key.is_some().then(Secrecy::begin), key })
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The ciphertext, the tag and the nonce.
    pub(super) fn close(&self, mut message: Vec<u8>) -> Result<Vec<u8>> {
        if let Some(key) = &self.key {
            let nonce = key.seal_in_place_append_tag(Aad::empty(), &mut message).map_err(broken)?;
            message.extend(nonce.as_ref());
        }
        Ok(message)
    }

    pub(super) fn open<'a>(&self, message: &'a [u8]) -> Result<std::borrow::Cow<'a, [u8]>> {
        let Some(key) = &self.key else { return Ok(message.into()) };
        let (sealed, nonce) = message.split_last_chunk::<NONCE_LEN>().ok_or_else(|| broken(()))?;
        let mut sealed = sealed.to_vec();
        let length = key.open_in_place(Nonce::from(nonce), Aad::empty(), &mut sealed).map_err(broken)?.len();
        sealed.truncate(length);
        Ok(sealed.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_opens_an_unchanged_message() {
        let [ours, theirs] = [1, 2].map(|byte| Seal::new(Some(&[byte; 32])).unwrap());
        let mut sealed = ours.close(b"a secret".to_vec()).unwrap();
        assert_eq!(&*ours.open(&sealed).unwrap(), b"a secret");
        assert!(!sealed.starts_with(b"a secret") && sealed != ours.close(b"a secret".to_vec()).unwrap());
        assert!(theirs.open(&sealed).is_err() && ours.open(b"short").is_err());
        sealed[0] ^= 1;
        assert!(ours.open(&sealed).is_err());
    }
}
