//! The hash constructions: the generator PRG, the oracle RO, and the transcripts that are fed to it.

use std::ops::Range;
use std::sync::mpsc::sync_channel;
use std::thread;

use num_bigint::BigUint;
use proofmill_formats::source::File;
use proofmill_formats::verificatum::{Codec, HashName, Info, Shape, leaf, node_header};
use proofmill_kernels::Phase;
use serde::{Deserialize, Serialize};
use sha2::digest::DynDigest;
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::Result;
use crate::job::Monitor;
use crate::sums::{Numbers, Reader};

const PIECE_BYTES: u64 = 1 << 20;
const PIECE_ROWS: usize = 1 << 14;

fn hasher(name: HashName) -> Box<dyn DynDigest> {
    match name {
        HashName::Sha256 => Box::new(Sha256::new()),
        HashName::Sha384 => Box::new(Sha384::new()),
        HashName::Sha512 => Box::new(Sha512::new()),
    }
}

fn word(value: usize) -> [u8; 4] {
    u32::try_from(value).expect("the limits keep it within 32 bits").to_be_bytes()
}

/// The stream H(seed ‖ 0) ‖ H(seed ‖ 1) ‖ …, cut into numbers of `bits` bits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prg {
    hash: HashName,
    seed: Vec<u8>,
    bits: usize,
}

impl Prg {
    pub fn new(hash: HashName, seed: Vec<u8>, bits: usize) -> Self {
        Self { hash, seed, bits }
    }

    /// Each number is the next ⌈bits/8⌉ bytes, with the surplus bits at the top cleared.
    pub fn draws(&self, draws: Range<usize>) -> Numbers {
        let _timer = Phase::Hashing.enter();
        let (mut hasher, width) = (hasher(self.hash), self.bits.div_ceil(8));
        let (size, start, end) = (hasher.output_size(), draws.start * width, draws.end * width);
        let mut bytes = vec![0; (end.div_ceil(size) - start / size) * size];
        for (block, counter) in bytes.chunks_exact_mut(size).zip(start / size..) {
            hasher.update(&self.seed);
            hasher.update(&word(counter));
            hasher.finalize_into_reset(block).expect("the block has the digest's size");
        }
        bytes.drain(..start % size);
        bytes.truncate(end - start);
        bytes.iter_mut().step_by(width).for_each(|top| *top &= 0xff >> (8 * width - self.bits));
        Numbers::new(width, bytes)
    }
}

/// A stretch of a byte tree that is to be hashed.
pub enum Piece<'a> {
    /// The header of a node with so many children.
    Node(usize),
    Bytes(Vec<u8>),
    /// A file is hashed as it stands. If it is not canonical, another check fails.
    File(File<'a>),
    /// A list of so many elements.
    List(usize, Reader<'a, Vec<u8>>),
    Columns(Shape, Vec<&'a [u8]>),
}

pub struct Oracle<'a> {
    info: &'a Info,
    codec: Codec,
    monitor: &'a Monitor,
    /// ρ, with which every input starts.
    pub prefix: Vec<u8>,
}

/// What a proof's transcript yields first.
pub struct Batching {
    /// s.
    seed: Vec<u8>,
    /// The stream of e.
    pub vector: Prg,
}

impl<'a> Oracle<'a> {
    pub fn new(info: &'a Info, auxsid: &str, codec: Codec, monitor: &'a Monitor) -> Self {
        let (session, mut hasher) = (format!("{}.{auxsid}", info.sid), hasher(info.oracle));
        let leaves = [
            info.version.as_bytes(),
            session.as_bytes(),
            &word(info.slack_bits),
            &word(info.challenge_bits),
            &word(info.batching_bits),
            info.prg.text().as_bytes(),
            info.group_text.as_bytes(),
            info.oracle.text().as_bytes(),
        ];
        hasher.update(&node_header(leaves.len()));
        leaves.iter().for_each(|bytes| hasher.update(&leaf(bytes)));
        Self { info, codec, monitor, prefix: hasher.finalize().into() }
    }

    /// The stream from which the generators come, in numbers of `modulus_bits` + n_r bits.
    pub fn generators(&self, modulus_bits: u64) -> Result<Prg> {
        let seed = self.ask(8 * hasher(self.info.oracle).output_size(), vec![Piece::Bytes(leaf(b"generators"))])?;
        Ok(Prg::new(self.info.oracle, seed, modulus_bits as usize + self.info.slack_bits))
    }

    pub fn batching(&self, statement: Vec<Piece>) -> Result<Batching> {
        let seed = self.ask(8 * hasher(self.info.prg).output_size(), statement)?;
        Ok(Batching { vector: Prg::new(self.info.prg, seed.clone(), self.info.batching_bits), seed })
    }

    /// v, from node(leaf(s), commitment).
    pub fn challenge(&self, batching: &Batching, commitment: Vec<Piece>) -> Result<BigUint> {
        let pieces = [Piece::Node(2), Piece::Bytes(leaf(&batching.seed))].into_iter().chain(commitment);
        Ok(BigUint::from_bytes_be(&self.ask(self.info.challenge_bits, pieces.collect())?))
    }

    /// RO_n(d) is the first n bits of PRG(H(n ‖ ρ ‖ d)). The hash is serial, so another thread reads ahead for it.
    fn ask(&self, bits: usize, pieces: Vec<Piece>) -> Result<Vec<u8>> {
        let mut hasher = hasher(self.info.oracle);
        hasher.update(&[&word(bits), &self.prefix[..]].concat());
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(4);
            let reader = scope.spawn(move || {
                pieces.iter().try_for_each(|piece| self.feed(piece, &mut |bytes| drop(sender.send(bytes))))
            });
            receiver.into_iter().for_each(|bytes: Vec<u8>| Phase::Hashing.of(|| hasher.update(&bytes)));
            reader.join().unwrap_or_else(|panic| Err(crate::Error::panicked(panic)))
        })?;
        Ok(Prg::new(self.info.oracle, hasher.finalize().into(), bits).draws(0..1).bytes().to_vec())
    }

    fn feed(&self, piece: &Piece, out: &mut dyn FnMut(Vec<u8>)) -> Result<()> {
        match piece {
            Piece::Node(children) => out(node_header(*children).to_vec()),
            Piece::Bytes(bytes) => out(bytes.clone()),
            Piece::File(file) => {
                for bytes in file.pieces(PIECE_BYTES) {
                    self.monitor.check_stop()?;
                    out(bytes?);
                }
            }
            Piece::List(rows, read) => {
                out(node_header(*rows).to_vec());
                for first in (0..*rows).step_by(PIECE_ROWS) {
                    self.monitor.check_stop()?;
                    out(self.codec.wrap(&read(first..(first + PIECE_ROWS).min(*rows))?, false));
                }
            }
            Piece::Columns(shape, columns) => {
                shape.emit(&self.codec, columns.iter().copied(), &mut |bytes| out(bytes.to_vec()))
            }
        }
        Ok(())
    }
}
