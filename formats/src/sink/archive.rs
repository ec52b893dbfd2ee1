//! Zip and tar writers. They store a fixed time and no owner, so the same members give the same bytes.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::thread;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use liblzma::stream::{Check, MtStreamBuilder};
use liblzma::write::XzEncoder;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchiveWriter};

/// Level 1 has only the fixed Huffman code, which leaves hex at its full size.
const DEFLATE_LEVEL: Compression = Compression::new(2);
const XZ_PRESET: u32 = 0;
const ZSTD_LEVEL: i32 = 1;
const FILE_MODE: u32 = 0o644;
const REGULAR_FILE: u32 = 0o100000;
/// The start of 2000. GNU tar warns about 1970, and a zip cannot hold it.
const MODIFIED: u32 = 946_684_800;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Zip,
    Tar,
    TarGz,
    TarXz,
    TarZst,
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Kind> {
        let endings = [
            (".zip", Kind::Zip),
            (".tar", Kind::Tar),
            (".tar.gz", Kind::TarGz),
            (".tgz", Kind::TarGz),
            (".tar.xz", Kind::TarXz),
            (".tar.zst", Kind::TarZst),
        ];
        let name = name.to_ascii_lowercase();
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, kind)| kind)
    }

    pub fn compresses(self) -> bool {
        self != Kind::Tar
    }
}

type Output = BufWriter<File>;

pub(super) enum Archive {
    Zip(ZipArchiveWriter<Output>),
    Tar(tar::Builder<Output>),
    TarGz(tar::Builder<GzEncoder<Output>>),
    TarXz(tar::Builder<XzEncoder<Output>>),
    TarZst(tar::Builder<zstd::Encoder<'static, Output>>),
}

impl Archive {
    pub fn new(kind: Kind, file: File) -> io::Result<Archive> {
        let output = BufWriter::with_capacity(1 << 20, file);
        Ok(match kind {
            Kind::Zip => Archive::Zip(ZipArchiveWriter::new(output)),
            Kind::Tar => Archive::Tar(tar::Builder::new(output)),
            Kind::TarGz => Archive::TarGz(tar::Builder::new(GzEncoder::new(output, DEFLATE_LEVEL))),
            Kind::TarXz => {
                // Independent blocks, which a reader can also decode in parallel.
                let threads = thread::available_parallelism().map_or(1, |threads| threads.get().min(16) as u32);
                let stream = MtStreamBuilder::new().preset(XZ_PRESET).check(Check::Crc64).threads(threads).encoder()?;
                Archive::TarXz(tar::Builder::new(XzEncoder::new_stream(output, stream)))
            }
            Kind::TarZst => {
                let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
                encoder.include_checksum(true)?;
                Archive::TarZst(tar::Builder::new(encoder))
            }
        })
    }

    pub fn add(&mut self, path: &str, size: u64, content: &mut dyn Read) -> io::Result<()> {
        match self {
            Archive::Zip(zip) => add_to_zip(zip, path, content).map_err(zip_error),
            Archive::Tar(tar) => add_to_tar(tar, path, size, content),
            Archive::TarGz(tar) => add_to_tar(tar, path, size, content),
            Archive::TarXz(tar) => add_to_tar(tar, path, size, content),
            Archive::TarZst(tar) => add_to_tar(tar, path, size, content),
        }
    }

    pub fn finish(self) -> io::Result<File> {
        let output = match self {
            Archive::Zip(zip) => zip.finish().map_err(zip_error)?,
            Archive::Tar(tar) => tar.into_inner()?,
            Archive::TarGz(tar) => tar.into_inner()?.finish()?,
            Archive::TarXz(tar) => tar.into_inner()?.finish()?,
            Archive::TarZst(tar) => tar.into_inner()?.finish()?,
        };
        output.into_inner().map_err(io::IntoInnerError::into_error)
    }
}

fn add_to_zip(zip: &mut ZipArchiveWriter<Output>, path: &str, content: &mut dyn Read) -> Result<(), rawzip::Error> {
    let file = zip
        .new_file(path)
        .compression_method(CompressionMethod::DEFLATE)
        .unix_permissions(REGULAR_FILE | FILE_MODE)
        .last_modified(UtcDateTime::from_unix(MODIFIED.into()));
    let (mut entry, checksum) = file.start()?;
    let mut writer = checksum.wrap(DeflateEncoder::new(Unflushed(&mut entry), DEFLATE_LEVEL));
    io::copy(content, &mut writer)?;
    let (encoder, descriptor) = writer.finish()?;
    encoder.finish()?;
    entry.finish(descriptor)?;
    Ok(())
}

/// Finishing a member flushes its writer, which would cost a system call for each.
struct Unflushed<W>(W);

impl<W: Write> Write for Unflushed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn zip_error(error: rawzip::Error) -> io::Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => error,
        other => io::Error::other(other.to_string()),
    }
}

fn add_to_tar(tar: &mut tar::Builder<impl Write>, path: &str, size: u64, content: &mut dyn Read) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(FILE_MODE);
    header.set_mtime(MODIFIED.into());
    header.set_uid(0);
    header.set_gid(0);
    tar.append_data(&mut header, path, content)
}
