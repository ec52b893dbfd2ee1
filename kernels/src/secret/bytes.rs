//! Secret bytes.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::wiping::Wiped;

/// Bytes that are wiped when dropped, and never printed. Only a sealed stage or a key file may serialise them.
#[derive(Clone)]
pub struct SecretBytes(Wiped<u8>);

impl SecretBytes {
    pub fn zeros(count: usize) -> Self {
        Self(Wiped::zeros(count))
    }

    pub fn expose(&self) -> &[u8] {
        &self.0
    }

    pub fn expose_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    /// For bytes that are public from now on.
    pub fn reveal(self) -> Vec<u8> {
        self.0.into_vec()
    }
}

impl From<Vec<u8>> for SecretBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Wiped::new(bytes))
    }
}

impl fmt::Debug for SecretBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "<{} secret bytes>", self.0.len())
    }
}

impl Serialize for SecretBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for SecretBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(serde_bytes::ByteBuf::deserialize(deserializer)?.into_vec().into())
    }
}
