//! Decompression, within bounds on memory and on expansion.

use std::io::{self, Read};
use std::sync::Arc;
use std::thread;

use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::MtStreamBuilder;

use super::blocks::{Blocks, Input};
use crate::source::disk::BLOCK_BYTES;
use crate::source::limits::MAX_WINDOW_BYTES;
use crate::{Error, Result};

/// The xz decoder uses as many threads as fit in this: about six for the blocks of `xz -T0`.
const XZ_THREADING_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::source) enum Compression {
    None,
    Gzip,
    Xz,
    Zstd,
}

/// Decodes one gzip member, xz stream or zstd frame.
enum Decoder {
    None(Blocks),
    Gzip(Box<GzDecoder<Blocks>>),
    Xz(XzDecoder<Blocks>),
    Zstd(zstd::Decoder<'static, Blocks>),
}

impl Decoder {
    fn new(compression: Compression, blocks: Blocks) -> io::Result<Decoder> {
        Ok(match compression {
            Compression::None => Decoder::None(blocks),
            Compression::Gzip => Decoder::Gzip(Box::new(GzDecoder::new(blocks))),
            Compression::Xz => {
                let stream = MtStreamBuilder::new()
                    .threads(thread::available_parallelism().map_or(1, |threads| threads.get().min(64) as u32))
                    .memlimit_threading(XZ_THREADING_BYTES)
                    // The decoder's own state comes on top of the window.
                    .memlimit_stop(MAX_WINDOW_BYTES + (1 << 20))
                    .decoder()?;
                Decoder::Xz(XzDecoder::new_stream(blocks, stream))
            }
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(blocks)?.single_frame();
                decoder.window_log_max(MAX_WINDOW_BYTES.ilog2())?;
                Decoder::Zstd(decoder)
            }
        })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<(usize, &Blocks)> {
        Ok(match self {
            Decoder::None(blocks) => (blocks.read(buffer)?, blocks),
            Decoder::Gzip(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Decoder::Xz(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
            Decoder::Zstd(decoder) => (decoder.read(buffer)?, decoder.get_ref()),
        })
    }

    fn into_blocks(self) -> Blocks {
        match self {
            Decoder::None(blocks) => blocks,
            Decoder::Gzip(decoder) => decoder.into_inner(),
            Decoder::Xz(decoder) => decoder.into_inner(),
            Decoder::Zstd(decoder) => decoder.finish(),
        }
    }
}

/// The unpacked bytes of all the file's compressed streams, one after another. Its I/O errors wrap an [`Error`].
pub(super) struct Stream {
    input: Arc<Input>,
    pub compression: Compression,
    decoder: Option<Decoder>,
    /// Bytes of the file consumed.
    pub packed: u64,
    /// Bytes handed out.
    pub unpacked: u64,
    /// The file's SHA-256, once a read has met its end.
    pub digest: Option<[u8; 32]>,
    /// A read has failed, and the decoder is of no more use.
    pub failed: bool,
}

impl Stream {
    pub fn new(input: Arc<Input>, compression: Compression) -> Result<Stream> {
        let decoder = Decoder::new(compression, Blocks::new(input.clone()));
        let decoder = Some(decoder.map_err(|error| Error::io(&input.file.name, error))?);
        Ok(Stream { input, compression, decoder, packed: 0, unpacked: 0, digest: None, failed: false })
    }

    fn decode(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let (count, blocks) = decoder.read(buffer)?;
            self.packed = blocks.offset();
            if count > 0 {
                return Ok(count);
            }
            if let Some(mut blocks) = self.decoder.take().map(Decoder::into_blocks) {
                self.input.context.check_stop().map_err(io::Error::other)?;
                if blocks.skip_padding()? {
                    self.decoder = Some(Decoder::new(self.compression, blocks)?);
                } else {
                    self.digest = Some(blocks.digest());
                }
            }
        }
        Ok(0)
    }

    fn read_checked(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.input.context.check_stop()?;
        let count = self.decode(buffer).map_err(|error| self.explain(error))?;
        self.unpacked += count as u64;
        self.input.context.limits.check_expansion(&self.input.file.name, self.packed, self.unpacked)?;
        Ok(count)
    }

    fn explain(&self, error: io::Error) -> Error {
        let name = &self.input.file.name;
        match error.downcast::<Error>() {
            Ok(ours) => ours,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Error::incomplete(name, "the compressed data stops before its end")
            }
            Err(error) if needs_larger_window(&error) => {
                let limit = MAX_WINDOW_BYTES >> 20;
                Error::refused(
                    name,
                    format!("decompressing it needs a window of more than {limit} MiB, which is the limit"),
                )
            }
            Err(error) => Error::damaged(name, format!("it cannot be decompressed ({error})")),
        }
    }
}

/// The zstd crate passes on only the text of the library's error.
fn needs_larger_window(error: &io::Error) -> bool {
    let xz = error.get_ref().and_then(|inner| inner.downcast_ref());
    matches!(xz, Some(liblzma::stream::Error::MemLimit)) || error.to_string().contains("too much memory")
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match buffer.len().min(BLOCK_BYTES as usize) {
            0 => Ok(0),
            len => self.read_checked(&mut buffer[..len]).inspect_err(|_| self.failed = true).map_err(io::Error::other),
        }
    }
}
