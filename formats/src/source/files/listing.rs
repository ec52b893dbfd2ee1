//! The one pass that finds each wanted file, and takes its digests.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::thread;

use sha2::{Digest, Sha256};

use super::{BLOCK_BYTES, Entry, PART_BYTES, PART_MARK, Place, Stream};
use crate::record_table::ROWS_PREFIX;
use crate::source::disk::DiskFile;
use crate::source::{Container, Context, Source, lock};
use crate::{Error, Result};

const MAX_FILES: usize = 100_000;
/// The files of a folder that are hashed at once.
const THREADS: usize = 8;

/// An [`Entry`] in the making.
#[derive(Default)]
struct Digests {
    size: u64,
    sha256: Sha256,
    blocks: Vec<blake3::Hash>,
    kept: Option<Vec<u8>>,
}

impl Digests {
    /// Reads on to the end. Only the last call may stop inside a block.
    fn absorb(mut self, reader: &mut dyn Read, context: &Context) -> io::Result<Self> {
        let mut block = Vec::with_capacity(BLOCK_BYTES as usize);
        while reader.take(BLOCK_BYTES).read_to_end(&mut block)? > 0 {
            context.check_stop().map_err(io::Error::other)?;
            self.size += block.len() as u64;
            self.sha256.update(&block);
            self.blocks.push(blake3::hash(&block));
            self.kept.iter_mut().for_each(|kept| kept.extend(&block));
            block.clear();
        }
        Ok(self)
    }

    fn at(self, place: Place) -> Entry {
        let place = self.kept.map_or(place, Place::Memory);
        Entry { size: self.size, sha256: self.sha256.finalize().into(), blocks: self.blocks, place }
    }
}

/// The file that a table's row is of, and the number of the part if it is one.
pub(super) fn whole_name(path: &str) -> Option<(&str, Option<u64>)> {
    let part = path.rsplit_once(PART_MARK).and_then(|(name, part)| Some((name, Some(part.parse().ok()?))));
    (!path.starts_with(ROWS_PREFIX)).then(|| part.unwrap_or((path, None)))
}

pub(super) fn list(source: &Source, want: fn(&str) -> bool) -> Result<BTreeMap<String, Entry>> {
    let (context, mut entries) = (&source.context, BTreeMap::new());
    let too_many = || Error::refused(&context.name, format_args!("the record has more than {MAX_FILES} files"));
    let mut add = |path: &str, entry: Entry| match entries.insert(path.to_owned(), entry) {
        Some(_) => Err(context.refuse(path, "is a repeated path, so it is unclear which of the files counts")),
        None if entries.len() > MAX_FILES => Err(too_many()),
        None => Ok(()),
    };
    let mut room = 2 * context.limits.replay_bytes;
    let mut begin = |size: u64, packed: bool| {
        let kept = room.checked_sub(size).filter(|_| packed).map(|left| room = left);
        Digests { kept: kept.map(|()| Vec::new()), ..Digests::default() }
    };
    match &source.container {
        Container::Folder(_) | Container::File(_) => {
            let members = source.steps(want).filter_map(|step| step.map(|step| step.member).transpose());
            let members: Vec<_> = members.take(MAX_FILES + 1).collect::<Result<_>>()?;
            let queue = Mutex::new(members.iter());
            let next = || lock(&queue).next();
            let hash = |member: &crate::source::Member| {
                let path = member.location().expect("a folder's member is a file");
                let file = DiskFile::open_with_len(path.clone(), &member.path, member.size)?;
                let digests = Digests::default().absorb(&mut (&file.file).take(member.size), context);
                let entry = digests.map_err(|error| Error::io(&member.path, error))?.at(Place::Own(path));
                file.check_unchanged()?;
                source.note(&member.path, entry.sha256).map(|()| (member.path.clone(), entry))
            };
            let hashed: Vec<Result<Vec<_>>> = thread::scope(|scope| {
                let start = |_| scope.spawn(|| std::iter::from_fn(next).map(hash).collect());
                let threads: Vec<_> = (0..THREADS.min(members.len())).map(start).collect();
                threads.into_iter().map(|thread| thread.join().expect("hashing does not panic")).collect()
            });
            for part in hashed {
                part?.into_iter().try_for_each(|(path, entry)| add(&path, entry))?;
            }
        }
        Container::Zip(zip) => {
            for (path, size, extent) in zip.members() {
                if source.notice(path).map(|()| want(path))? {
                    let digests = begin(size, extent.stored_at().is_none());
                    let digests = extent.unpack(zip.file(), path, size, |reader| digests.absorb(reader, context))?;
                    let within = extent.stored_at().map(|start| Place::Within(Arc::clone(zip.file()), start));
                    add(path, digests.at(within.unwrap_or(Place::Packed(Stream::ZipMember(extent), 0))))?;
                }
            }
        }
        Container::Tar(tar) => {
            let plain = tar.plain()?.map(Arc::new);
            tar.visit(|path, size, offset, reader| {
                if source.notice(path).map(|()| !want(path)).map_err(io::Error::other)? {
                    return Ok(());
                }
                let digests = begin(size, plain.is_none()).absorb(reader, context)?;
                let within = plain.as_ref().map(|file| Place::Within(Arc::clone(file), offset));
                add(path, digests.at(within.unwrap_or(Place::Packed(Stream::Container, offset))))
                    .map_err(io::Error::other)
            })?;
        }
        Container::Table(_) => {
            // The file whose parts are being read: its path, where it starts, and its digests so far.
            let (mut open, mut offset): (Option<(String, u64, Digests)>, u64) = (None, 0);
            let mut close = |open: Option<(String, u64, Digests)>| {
                open.map_or(Ok(()), |(path, start, digests)| {
                    add(&path, digests.at(Place::Packed(Stream::Container, start)))
                })
            };
            for member in source.scan(move |path| whole_name(path).is_some_and(|(path, _)| want(path))) {
                let member = member?;
                let (path, part) = whole_name(&member.path).expect("it was wanted");
                let (start, digests) = match (part, open.take()) {
                    (None | Some(0), earlier) => {
                        close(earlier).map(|()| (offset, begin(member.size, part.is_none())))?
                    }
                    (Some(part), Some((name, start, digests)))
                        if name == path && part.checked_mul(PART_BYTES) == Some(digests.size) =>
                    {
                        (start, digests)
                    }
                    _ => {
                        return Err(context.refuse(&member.path, "does not follow a whole part with the number before"));
                    }
                };
                let digests = digests.absorb(&mut &*member.read()?, context).map_err(|error| Error::io(path, error))?;
                (open, offset) = (Some((path.to_owned(), start, digests)), offset + member.size);
            }
            close(open)?;
        }
    }
    Ok(entries)
}
