//! A zip's central directory, held against the rest of the file.
//!
//! Some readers follow the directory and others the local headers. Both must find the same members.

use rawzip::extra_fields::ExtraFieldId;
use rawzip::{
    CompressionMethod, ErrorKind, FileReader, ZipArchive, ZipFileHeaderRecord, ZipLocalFileHeader, ZipLocator,
};

use super::Extent;
use crate::source::Context;
use crate::source::disk::DiskFile;
use crate::source::names::{Roll, SPECIAL_FILE, SYMBOLIC_LINK};
use crate::{Error, Result};

const LOCAL_SIGNATURE: &[u8] = b"PK\x03\x04";
const END_SIGNATURE: u32 = u32::from_le_bytes(*b"PK\x05\x06");
/// Signature, CRC and two 64-bit sizes, which may follow a member's data.
const MAX_DESCRIPTOR_BYTES: u64 = 24;
/// The end record with the longest comment, and as much again for padding after it.
const MAX_TAIL_BYTES: u64 = 1 << 17;

const TYPE_MASK: u32 = 0o170000;
const TYPE_FILE: u32 = 0o100000;
const TYPE_FOLDER: u32 = 0o040000;
const TYPE_LINK: u32 = 0o120000;

pub(super) struct Listed {
    pub path: Box<str>,
    pub size: u64,
    pub extent: Extent,
}

/// The regular files, in the order of their data.
pub(super) fn read(zip: &DiskFile, context: &Context) -> Result<Vec<Listed>> {
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    let mut local_buffer = buffer.clone();
    let archive = locate(zip, &mut buffer)?;
    let mut roll = Roll::new(&context.name, context.limits.members);
    let (mut files, mut spans) = (Vec::new(), Vec::new());
    let mut records = archive.entries(&mut buffer);
    while let Some(record) = records.next_entry().map_err(|error| damaged(zip, "its directory", error))? {
        context.check_stop()?;
        let name = forward_slashes(record.file_path().as_ref());
        let path = roll.entry(&name)?;
        let is_file = is_file(&record, &name).map_err(|cause| context.refuse(&path, cause))?;
        let deflated = is_file && is_deflated(&record, &path, context)?;

        let unreadable = |error| damaged(zip, &format!("the header of \"{path}\""), error);
        let entry = archive.get_entry(record.wayfinder()).map_err(unreadable)?;
        let local = entry.local_header(&mut local_buffer).map_err(unreadable)?;
        check_headers_agree(&record, &local, &name).map_err(|cause| context.refuse(&path, cause))?;
        let (start, end) = entry.compressed_data_range();
        spans.push((record.local_header_offset(), end));
        if is_file {
            roll.file(&path)?;
            let extent = Extent { start, end, crc: record.crc32(), deflated: deflated && start < end };
            files.push(Listed { path: path.into(), size: record.uncompressed_size_hint(), extent });
        }
    }
    // Writers without ZIP64 let the 16-bit count wrap or stick at its maximum.
    let (found, stated) = (spans.len() as u64, archive.entries_hint());
    if stated != found && stated != found % (1 << 16) && stated != found.min(0xffff) {
        return Err(Error::damaged(&zip.name, format!("its directory has {found} entries, and should have {stated}")));
    }
    check_layout(zip, &archive, spans)?;
    if files.is_empty() {
        return Err(context.empty("archive"));
    }
    files.sort_unstable_by_key(|file| file.extent.start);
    Ok(files)
}

fn locate(zip: &DiskFile, buffer: &mut [u8]) -> Result<ZipArchive<FileReader>> {
    let file = zip.file.try_clone().map_err(|error| Error::io(&zip.name, error))?;
    let locator = ZipLocator::new().max_search_space(MAX_TAIL_BYTES);
    match locator.locate_in_file(file, buffer).map_err(|(_, error)| error.into_kind()) {
        Ok(archive) if archive.end_offset() <= zip.len() => Ok(archive),
        Err(ErrorKind::IO(error)) if error.raw_os_error().is_some() => Err(Error::io(&zip.name, error)),
        _ => Err(no_directory(zip)),
    }
}

fn no_directory(zip: &DiskFile) -> Error {
    Error::incomplete(&zip.name, "the directory at the end of the zip is missing")
}

fn damaged(zip: &DiskFile, part: &str, error: rawzip::Error) -> Error {
    match error.into_kind() {
        ErrorKind::IO(error) if error.raw_os_error().is_some() => Error::io(&zip.name, error),
        ErrorKind::InvalidSignature { actual: END_SIGNATURE, .. } => {
            Error::refused(&zip.name, "it is two zips in one file")
        }
        cause => Error::damaged(&zip.name, format!("{part} cannot be read ({cause})")),
    }
}

fn forward_slashes(name: &[u8]) -> Vec<u8> {
    name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
}

/// A file or else a folder, which only its name makes it. Any other type gives the cause for refusing it.
fn is_file(record: &ZipFileHeaderRecord, name: &[u8]) -> Result<bool, &'static str> {
    match (record.external_attributes() >> 16) & TYPE_MASK {
        TYPE_LINK => Err(SYMBOLIC_LINK),
        0 | TYPE_FILE | TYPE_FOLDER => Ok(!name.ends_with(b"/")),
        _ => Err(SPECIAL_FILE),
    }
}

fn check_headers_agree(
    record: &ZipFileHeaderRecord,
    local: &ZipLocalFileHeader,
    name: &[u8],
) -> Result<(), &'static str> {
    if forward_slashes(local.file_path().as_ref()) != name {
        return Err("has another name in its local header than in the zip's directory");
    }
    // After a version and a CRC, this field respells a name that is not ASCII. It must not pose as another file.
    let respellings = record.extra_fields().chain(local.extra_fields());
    let mut respellings = respellings
        .filter(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNICODE_PATH)
        .filter_map(|(_, field)| field.get(5..));
    if respellings.any(|other| !other.is_empty() && other.is_ascii() && forward_slashes(other) != name) {
        return Err("has another name in its Unicode path field");
    }
    let same_length =
        local.flags().has_data_descriptor() || local.compressed_size_hint() == record.compressed_size_hint();
    if !same_length || local.compression_method() != record.compression_method() {
        return Err("has another length or compression in its local header than in the zip's directory");
    }
    Ok(())
}

fn is_deflated(record: &ZipFileHeaderRecord, path: &str, context: &Context) -> Result<bool> {
    let what = match record.compression_method() {
        _ if record.flags().is_encrypted() => "encrypted".to_owned(),
        CompressionMethod::STORE => return Ok(false),
        CompressionMethod::DEFLATE => return Ok(true),
        method => format!("compressed with method {method}"),
    };
    let zip = &context.name;
    Err(Error::Unsupported(format!(
        "{zip}: \"{path}\" is {what}, which is not supported; unpack the zip and give the folder instead"
    )))
}

/// `spans` run from each entry's local header to the end of its data.
fn check_layout(zip: &DiskFile, archive: &ZipArchive<FileReader>, mut spans: Vec<(u64, u64)>) -> Result<()> {
    spans.push((archive.directory_offset(), archive.end_offset()));
    spans.sort_unstable();
    let has_tail = zip.read(archive.end_offset(), MAX_TAIL_BYTES)?.iter().any(|&byte| byte != 0);
    // The directory is that of a zip stored inside this one, shortly before the cut.
    if has_tail && spans[0].0 > MAX_DESCRIPTOR_BYTES {
        return Err(no_directory(zip));
    }
    if has_tail {
        return Err(Error::refused(&zip.name, "there is more data after the end of the zip"));
    }
    let mut covered = 0;
    for (start, end) in spans {
        let Some(gap) = start.checked_sub(covered) else {
            return Err(Error::refused(&zip.name, "the zip's entries overlap"));
        };
        if gap > MAX_DESCRIPTOR_BYTES {
            let next = zip.read(covered, gap.min(MAX_DESCRIPTOR_BYTES + LOCAL_SIGNATURE.len() as u64))?;
            if next.windows(LOCAL_SIGNATURE.len()).any(|window| window == LOCAL_SIGNATURE) {
                return Err(Error::refused(&zip.name, "the zip holds entries that its directory does not list"));
            }
        }
        covered = end;
    }
    Ok(())
}
