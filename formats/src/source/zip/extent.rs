//! The packed bytes of one zip member, and their unpacking.

use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use serde::{Deserialize, Serialize};

use crate::source::disk::{BLOCK_BYTES, DiskFile};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::source) struct Extent {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) crc: u32,
    pub(super) deflated: bool,
}

impl Extent {
    pub fn read(&self, zip: &DiskFile, path: &str, size: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size as usize];
        self.unpack(zip, path, size, |reader| reader.read_exact(&mut bytes)).map(|()| bytes)
    }

    /// Where the member's bytes start in the zip, unless they are compressed.
    pub fn stored_at(&self) -> Option<u64> {
        (!self.deflated).then_some(self.start)
    }

    /// A deflated member's bytes, with no check of their length or checksum.
    pub fn reader<'a>(&self, zip: &'a DiskFile) -> Box<dyn Read + Send + 'a> {
        Box::new(self.inflater(zip))
    }

    fn packed<'a>(&self, zip: &'a DiskFile) -> Packed<'a> {
        Packed { zip, offset: self.start, end: self.end }
    }

    fn inflater<'a>(&self, zip: &'a DiskFile) -> DeflateDecoder<BufReader<Packed<'a>>> {
        let packed = self.packed(zip);
        DeflateDecoder::new(BufReader::with_capacity(packed.remaining().min(BLOCK_BYTES) as usize, packed))
    }

    /// `consume` reads all that it is given. At most one byte more than the stated `size` is unpacked, whatever the
    /// data would expand to.
    pub fn unpack<T>(
        &self,
        zip: &DiskFile,
        path: &str,
        size: u64,
        consume: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T> {
        let damaged = |cause: &str| Error::damaged(&zip.name, format!("\"{path}\" {cause}"));
        let fill = |from: &mut dyn Read| -> io::Result<_> {
            let mut reader = CrcReader::new(from.take(size));
            let (value, crc) = (consume(&mut reader)?, reader.crc().sum());
            match reader.into_inner() {
                rest if rest.limit() > 0 => Err(io::ErrorKind::UnexpectedEof.into()),
                rest => Ok((rest.into_inner().read(&mut [0])?, crc, value)),
            }
        };
        let (filled, consumed) = if self.deflated {
            let mut decoder = self.inflater(zip);
            (fill(&mut decoder), decoder.total_in())
        } else {
            (fill(&mut self.packed(zip)), size)
        };
        match filled {
            // A reader that follows the local headers would look for another entry there.
            Ok((0, ..)) if consumed < self.packed(zip).remaining() => {
                Err(damaged("has more data after its compressed stream"))
            }
            Ok((0, crc, value)) if crc == self.crc => Ok(value),
            Ok((0, ..)) => Err(damaged("does not match its checksum")),
            Ok(_) => Err(damaged("is longer than its stated size")),
            Err(error)
                if error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<Error>()) =>
            {
                Err(Error::io(&zip.name, error))
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(damaged("is shorter than its stated size"))
            }
            Err(_) => Err(damaged("cannot be decompressed")),
        }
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
