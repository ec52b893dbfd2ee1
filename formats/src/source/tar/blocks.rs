//! A tar file's own bytes, hashed as they are read, and the same in every pass.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread;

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

/// A larger file is read on one thread and hashed on another, ahead of their use.
const THREADED_BYTES: u64 = 16 * BLOCK_BYTES;

type Loads<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// The same items from a thread of their own, which ends at an error or when they are dropped.
fn ahead<T: Send + 'static>(mut items: Loads<T>) -> Loads<T> {
    let (sender, receiver) = sync_channel(4);
    thread::spawn(move || {
        items.try_for_each(|item| {
            let goes_on = item.is_ok();
            sender.send(item).ok().filter(|()| goes_on)
        })
    });
    Box::new(receiver.into_iter())
}

/// Each block with the digest of the file up to its end.
fn load(input: &Arc<Input>) -> Loads<(Vec<u8>, [u8; 32])> {
    let (reader, input, length) = (Arc::clone(input), Arc::clone(input), input.file.len());
    let read = move |offset| reader.file.read(offset, BLOCK_BYTES);
    let blocks: Loads<_> = Box::new((0..length).step_by(BLOCK_BYTES as usize).map(read));
    let mut hasher = Sha256::new();
    let hash = move |(index, block): (usize, Result<Vec<u8>>)| {
        let block = block?;
        hasher.update(&block);
        let (digest, mut prefixes) = (hasher.clone().finalize().into(), lock(&input.prefixes));
        match prefixes.get(index) {
            Some(earlier) if *earlier != digest => return Err(Error::changed(&input.file.name)),
            Some(_) => {}
            None => prefixes.push(digest),
        }
        Ok((block, digest))
    };
    match length > THREADED_BYTES {
        true => ahead(Box::new(ahead(blocks).enumerate().map(hash))),
        false => Box::new(blocks.enumerate().map(hash)),
    }
}

/// Hands out a block only if it, and all before it, are what every earlier pass read.
pub(super) struct Blocks {
    input: Arc<Input>,
    /// Empty after an error.
    loads: Loads<(Vec<u8>, [u8; 32])>,
    digest: [u8; 32],
    block: Vec<u8>,
    /// Bytes of `block` handed out.
    used: usize,
    /// Bytes of the file handed out.
    offset: u64,
}

impl Blocks {
    pub fn new(input: Arc<Input>) -> Blocks {
        Blocks { loads: load(&input), input, digest: Sha256::digest([]).into(), block: Vec::new(), used: 0, offset: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Of all blocks read so far.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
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
        let next = self.loads.next().unwrap_or_else(|| Err(Error::changed(&self.input.file.name)));
        (self.block, self.digest) = next.inspect_err(|_| self.loads = Box::new(std::iter::empty()))?;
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
