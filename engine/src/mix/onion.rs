//! Onions: one layer for each router, under its RSA key. All RSA is OAEP with SHA-256.
//!
//! L is the hash of the cascade's identity and the router's number, so a layer opens nowhere else.
//!
//! **Hybrid.** C = OAEP(h; label L), then AES-256-GCM of the inner onion under the fresh key h, with a zero nonce and
//! C as associated data.
//!
//! **RSA alone.** A fresh tie t of 16 bytes, then the inner onion, is cut into blocks. Block i > 0 has the label
//! t ‖ i, and block 0 the label L ‖ BLAKE3 of the other blocks' ciphertexts. So no block serves in another onion,
//! where its reappearance would trace its sender.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rsa::{
    KeySize, OAEP_SHA256_MGF1SHA256, OaepPrivateDecryptingKey, OaepPublicEncryptingKey, PrivateDecryptingKey,
    PublicEncryptingKey,
};
use proofmill_formats::mix::{Column, Kind, Party};
use proofmill_kernels::secret::{Permutation, Randomness, SecretBytes};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::cascade::Cascade;
use super::transcript::{Digest, Transcript};
use crate::job::pieces::{self, Cut, Piecework};
use crate::job::{Session, Worker};
use crate::{Error, Result};

/// Two hashes and two bytes.
const OAEP_BYTES: usize = 66;
const TIE_BYTES: usize = 16;
const TAG_BYTES: usize = 16;
/// The RSA blocks in a piece of work, which then takes about a second at most.
const BLOCKS_TO_WRAP: usize = 1 << 13;
const BLOCKS_TO_PEEL: usize = 1 << 9;

type Attempt<T> = std::result::Result<T, Unspecified>;

pub fn failed<E>(_: E) -> Error {
    Error::Internal("an operation with a checked key failed".to_owned())
}

pub fn key_size(bits: u32) -> Result<KeySize> {
    let sizes = [(2048, KeySize::Rsa2048), (3072, KeySize::Rsa3072), (4096, KeySize::Rsa4096)];
    let size = sizes.into_iter().find_map(|(known, size)| (known == bits).then_some(size));
    size.ok_or_else(|| Error::Usage(format!("an RSA key must have 2048, 3072 or 4096 bits, not {bits}")))
}

/// The length of an onion with one more layer.
pub fn grown(kind: Kind, key_bytes: usize, inner: usize) -> usize {
    match kind {
        Kind::Hybrid => key_bytes + inner + TAG_BYTES,
        _ => (TIE_BYTES + inner).div_ceil(key_bytes - OAEP_BYTES) * key_bytes,
    }
}

/// One router's layer.
#[derive(Serialize, Deserialize)]
struct Layer {
    is_hybrid: bool,
    label: Digest,
    key_bytes: usize,
    inner_bytes: usize,
    outer_bytes: usize,
}

fn aes(key: &[u8]) -> Attempt<(LessSafeKey, Nonce)> {
    Ok((LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key)?), Nonce::assume_unique_for_key([0; 12])))
}

fn tied(tie: &[u8], index: usize) -> Vec<u8> {
    [tie, &(index as u32).to_le_bytes()].concat()
}

impl Layer {
    fn new(cascade: &Cascade, router: Party) -> Self {
        let rules = &cascade.rules;
        Self {
            is_hybrid: rules.kind() == Kind::Hybrid,
            label: Transcript::new("layer").with(cascade.identity).with(router.to_string()).digest(),
            key_bytes: rules.setup.rsa_bits.unwrap_or_default() as usize / 8,
            inner_bytes: rules.onion_bytes(router.number),
            outer_bytes: rules.onion_bytes(router.number - 1),
        }
    }

    fn blocks(&self) -> usize {
        if self.is_hybrid { 1 } else { self.outer_bytes / self.key_bytes }
    }

    fn first_label(&self, other_blocks: &[u8]) -> Vec<u8> {
        [self.label, blake3::hash(other_blocks).into()].concat()
    }

    fn wrap(&self, key: &OaepPublicEncryptingKey, inner: &[u8]) -> Attempt<Vec<u8>> {
        let encrypt = |plain: &[u8], label: &[u8], block: &mut [u8]| {
            key.encrypt(&OAEP_SHA256_MGF1SHA256, plain, block, Some(label)).map(drop)
        };
        let (mut fresh, mut onion) = (SecretBytes::zeros(32), vec![0; self.outer_bytes]);
        aws_lc_rs::rand::fill(fresh.expose_mut())?;
        let (first, rest) = onion.split_at_mut(self.key_bytes);
        if self.is_hybrid {
            encrypt(fresh.expose(), &self.label, first)?;
            let ((aes, nonce), (body, tag)) = (aes(fresh.expose())?, rest.split_at_mut(inner.len()));
            body.copy_from_slice(inner);
            tag.copy_from_slice(aes.seal_in_place_separate_tag(nonce, Aad::from(first), body)?.as_ref());
        } else {
            let tie = &fresh.expose()[..TIE_BYTES];
            let plain = [tie, inner].concat();
            let blocks = Vec::from_iter(plain.chunks(self.key_bytes - OAEP_BYTES));
            for (index, block) in (1..).zip(rest.chunks_mut(self.key_bytes)) {
                encrypt(blocks[index], &tied(tie, index), block)?;
            }
            encrypt(blocks[0], &self.first_label(rest), first)?;
        }
        Ok(onion)
    }

    /// The error does not say what was wrong.
    fn peel(&self, key: &OaepPrivateDecryptingKey, onion: &[u8]) -> Attempt<Vec<u8>> {
        let decrypt = |block: &[u8], label: &[u8]| -> Attempt<Vec<u8>> {
            Ok(key.decrypt(&OAEP_SHA256_MGF1SHA256, block, &mut vec![0; self.key_bytes], Some(label))?.to_vec())
        };
        let (first, rest) = onion.split_at(self.key_bytes);
        let inner = if self.is_hybrid {
            let (aes, nonce) = aes(&decrypt(first, &self.label)?)?;
            aes.open_in_place(nonce, Aad::from(first), &mut rest.to_vec())?.to_vec()
        } else {
            let head = decrypt(first, &self.first_label(rest))?;
            let (tie, inner) = head.split_at_checked(TIE_BYTES).ok_or(Unspecified)?;
            let mut inner = inner.to_vec();
            for (index, block) in (1..).zip(rest.chunks(self.key_bytes)) {
                inner.extend(decrypt(block, &tied(tie, index))?);
            }
            inner
        };
        if inner.len() == self.inner_bytes { Ok(inner) } else { Err(Unspecified) }
    }
}

/// The layers from the innermost, each with its public key.
#[derive(Serialize, Deserialize)]
pub struct Wrap(Vec<(Layer, ByteBuf)>);

impl Piecework for Wrap {
    const NAME: &'static str = "wrapping onions";
    const SECRET: bool = true;

    type Piece = SecretBytes;
    type Done = ByteBuf;

    fn work(&self, messages: SecretBytes, _: &Worker) -> Result<ByteBuf> {
        let parse = |der| OaepPublicEncryptingKey::new(PublicEncryptingKey::from_der(der)?);
        let keys = self.0.iter().map(|(_, der)| parse(der)).collect::<Attempt<Vec<_>>>().map_err(failed)?;
        let wrap = |message: &[u8]| {
            self.0.iter().zip(&keys).try_fold(message.to_vec(), |inner, ((layer, _), key)| layer.wrap(key, &inner))
        };
        let onions: Attempt<Vec<_>> = messages.expose().par_chunks(self.0[0].0.inner_bytes).map(wrap).collect();
        Ok(onions.map_err(failed)?.concat().into())
    }
}

/// The onion of each padded message.
pub fn wrap(cascade: &Cascade, padded: &[u8], session: &Session) -> Result<Column<'static>> {
    let layer = |router| (Layer::new(cascade, router), cascade.key(router).encryption.0.clone().into());
    let work = Wrap(cascade.rules.steps().into_iter().rev().map(layer).collect());
    let (row_bytes, width) = (cascade.rules.padded_bytes(), cascade.rules.onion_bytes(0));
    let piece_rows = BLOCKS_TO_WRAP.div_ceil(work.0.iter().map(|(layer, _)| layer.blocks()).sum());
    let cut =
        Cut { rows: padded.len() / row_bytes, row_bytes, piece_bytes: piece_rows.min((1 << 23) / width) * row_bytes };
    let mut onions = vec![0; cut.rows * width];
    let piece = |rows: std::ops::Range<usize>| Ok(padded[rows.start * row_bytes..rows.end * row_bytes].to_vec().into());
    pieces::run(session, work, cut, piece, |rows, done| {
        onions[rows.start * width..rows.end * width].copy_from_slice(&done);
        Ok(())
    })?;
    Ok(Column::new(width, onions))
}

/// A layer with its private key.
#[derive(Serialize, Deserialize)]
pub struct Peel(Layer, SecretBytes);

impl Piecework for Peel {
    const NAME: &'static str = "peeling onions";
    const SECRET: bool = true;

    type Piece = ByteBuf;
    type Done = Vec<Option<SecretBytes>>;

    fn work(&self, onions: ByteBuf, _: &Worker) -> Result<Self::Done> {
        let key = PrivateDecryptingKey::from_pkcs8(self.1.expose()).map_err(failed)?;
        let key = OaepPrivateDecryptingKey::new(key).map_err(failed)?;
        Ok(onions.par_chunks(self.0.outer_bytes).map(|onion| self.0.peel(&key, onion).ok().map(Into::into)).collect())
    }
}

/// A router's step: the inner onions in a secret order, and the rows that did not open.
pub fn peel(
    cascade: &Cascade,
    (router, key): (Party, &SecretBytes),
    onions: &Column,
    randomness: &mut Randomness,
    session: &Session,
) -> Result<(Column<'static>, Vec<usize>)> {
    let layer = Layer::new(cascade, router);
    let (width, row_bytes) = (layer.inner_bytes, layer.outer_bytes);
    let cut = Cut { rows: onions.rows(), row_bytes, piece_bytes: BLOCKS_TO_PEEL.div_ceil(layer.blocks()) * row_bytes };
    let mut opened = vec![None; onions.rows()];
    let piece = |rows| Ok(onions.read(rows)?.into());
    pieces::run(session, Peel(layer, key.clone()), cut, piece, |rows, mut done| {
        opened[rows].swap_with_slice(&mut done);
        Ok(())
    })?;
    let closed = Vec::from_iter((0..opened.len()).filter(|&row| opened[row].is_none()));
    let mut inner = SecretBytes::zeros((opened.len() - closed.len()) * width);
    for (place, onion) in inner.expose_mut().chunks_mut(width).zip(opened.into_iter().flatten()) {
        place.copy_from_slice(onion.expose());
    }
    Permutation::random(onions.rows() - closed.len(), randomness).apply(inner.expose_mut(), width);
    Ok((Column::new(width, inner.reveal()), closed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_that_holds_less_than_an_onion_does_not_open() {
        let layer = Layer { is_hybrid: false, label: [0; 32], key_bytes: 256, inner_bytes: 9, outer_bytes: 256 };
        let key = PrivateDecryptingKey::generate(KeySize::Rsa2048).unwrap();
        let public = OaepPublicEncryptingKey::new(key.public_key()).unwrap();
        let private = OaepPrivateDecryptingKey::new(key).unwrap();
        let opens = |bytes: usize| layer.peel(&private, &layer.wrap(&public, &vec![1; bytes]).unwrap()).is_ok();
        assert_eq!([8, 9, 10].map(opens), [false, true, false]);
    }
}
