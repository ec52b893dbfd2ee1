//! The packed bytes of one zip member, and their unpacking.

use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use serde::{Deserialize, Serialize};

use crate::source::disk::{BLOCK_BYTES, DiskFile};
use crate::{Error, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::source) struct Extent {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) crc: u32,
    pub(super) deflated: bool,
}

impl Extent {
    /// Unpacks at most one byte more than the stated `size`, whatever the data would expand to.
    pub fn read(&self, zip: &DiskFile, path: &str, size: u64) -> Result<Vec<u8>> {
        let damaged = |cause: &str| Error::damaged(&zip.name, format!("\"{path}\" {cause}"));
        let mut packed = Packed { zip, offset: self.start, end: self.end };
        let packed_len = packed.remaining();
        let mut bytes = vec![0; size as usize];
        let mut fill = |from: &mut dyn Read| from.read_exact(&mut bytes).and_then(|()| from.read(&mut [0]));
        let (excess, consumed) = if self.deflated {
            let mut decoder =
                DeflateDecoder::new(BufReader::with_capacity(packed_len.min(BLOCK_BYTES) as usize, packed));
            (fill(&mut decoder), decoder.total_in())
        } else {
            (fill(&mut packed), size)
        };
        match excess {
            // A reader that follows the local headers would look for another entry there.
            Ok(0) if consumed < packed_len => return Err(damaged("has more data after its compressed stream")),
            Ok(0) => {}
            Ok(_) => return Err(damaged("is longer than its stated size")),
            Err(error) if error.raw_os_error().is_some() => return Err(Error::io(&zip.name, error)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(damaged("is shorter than its stated size"));
            }
            Err(_) => return Err(damaged("cannot be decompressed")),
        }
        let mut crc = Crc::new();
        crc.update(&bytes);
        if crc.sum() == self.crc { Ok(bytes) } else { Err(damaged("does not match its checksum")) }
    }
}

struct Packed<'a> {
    zip: &'a DiskFile,
    offset: u64,
    end: u64,
}

impl Packed<'_> {
    fn remaining(&self) -> u64 {
        self.end.saturating_sub(self.offset)
    }
}

impl Read for Packed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.remaining().min(buffer.len() as u64) as usize;
        let count = if count == 0 { 0 } else { self.zip.file.read_at(&mut buffer[..count], self.offset)? };
        self.offset += count as u64;
        Ok(count)
    }
}
