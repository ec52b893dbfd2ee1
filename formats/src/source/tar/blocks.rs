//! A tar file's own bytes, hashed as they are read, and the same in every pass.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use crate::source::disk::{BLOCK_BYTES, DiskFile};
use crate::source::{Context, lock};
use crate::{Error, Result};

/// What all passes over one file share.
pub(super) struct Input {
    pub file: DiskFile,
    pub context: Context,
    /// The SHA-256 of the file up to the end of each block read so far: 32 bytes for each MiB.
    prefixes: Mutex<Vec<[u8; 32]>>,
}

impl Input {
    pub fn new(file: DiskFile, context: Context) -> Input {
        Input { file, context, prefixes: Mutex::default() }
    }
}

/// Hands out a block only if it, and all before it, are what every earlier pass read.
pub(super) struct Blocks {
    input: Arc<Input>,
    hasher: Sha256,
    block: Vec<u8>,
    /// Bytes of `block` handed out.
    used: usize,
    /// Bytes of the file handed out.
    offset: u64,
}

impl Blocks {
    pub fn new(input: Arc<Input>) -> Blocks {
        Blocks { input, hasher: Sha256::new(), block: Vec::new(), used: 0, offset: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Of all blocks read so far.
    pub fn digest(&self) -> [u8; 32] {
        self.hasher.clone().finalize().into()
    }

    /// Passes over zero bytes, and tells whether anything follows them.
    pub fn skip_padding(&mut self) -> io::Result<bool> {
        loop {
            let bytes = self.fill_buf()?;
            let (len, zeros) = (bytes.len(), bytes.iter().take_while(|&&byte| byte == 0).count());
            self.consume(zeros);
            if zeros < len || len == 0 {
                return Ok(len > 0);
            }
        }
    }

    fn load(&mut self) -> Result<()> {
        self.input.context.check_stop()?;
        self.input.file.read_into(&mut self.block, self.offset, BLOCK_BYTES)?;
        self.hasher.update(&self.block);
        let digest = self.digest();
        let mut prefixes = lock(&self.input.prefixes);
        match prefixes.get((self.offset / BLOCK_BYTES) as usize) {
            Some(earlier) if *earlier != digest => return Err(Error::changed(&self.input.file.name)),
            Some(_) => {}
            None => prefixes.push(digest),
        }
        Ok(())
    }
}

impl BufRead for Blocks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.used == self.block.len() && self.offset < self.input.file.len() {
            self.used = 0;
            self.load().inspect_err(|_| self.block.clear()).map_err(io::Error::other)?;
        }
        Ok(&self.block[self.used..])
    }

    fn consume(&mut self, count: usize) {
        self.used += count;
        self.offset += count as u64;
    }
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
