//! A record as one Arrow or Parquet table.
//!
//! Ballots that are well formed become rows. Every other file of the record, a malformed ballot too, is kept byte for
//! byte, so that the table gets the verdict of the record.

use std::path::Path;

use itertools::Either;
use proofmill_formats::electionguard::{Ballots, MAX_BALLOT_BYTES, Part, Record, Search, classify};
use proofmill_formats::record_table::RecordWriter;
use proofmill_formats::source::{Member, Source};
use rayon::prelude::*;

use crate::job::{Machine, Monitor, shards};
use crate::{Converted, Error, Result};

/// Files are parsed, and written as one batch, so many bytes at a time.
const BATCH_BYTES: u64 = 8 << 20;

/// Returns nothing if `source` holds no record.
pub fn convert(source: &Source, out: &Path, machine: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    monitor.begin("finding the record", "");
    let Some(record) = Record::find(source, Search::Thorough)? else { return Ok(None) };
    let syntax = record.header.syntax;
    let mut writer = RecordWriter::create(out, syntax.ballot_field())?;
    let mut converted = Converted { format: syntax.dialect.name(), ..Converted::default() };

    monitor.begin("converting", "files");
    // The header goes first, so that the table is read once.
    for header in [true, false] {
        let files =
            if header { Either::Left(record.header_files().map(Ok)) } else { Either::Right(record.other_files()) };
        for members in shards(&mut files.map(|file| file.map_err(Error::from)), BATCH_BYTES) {
            let members = members?;
            let read = |member: &Member| -> Result<_> {
                let (bytes, (root, part)) = (member.read()?, classify(&member.path).unwrap_or(("", Part::Stray)));
                let path = member.path[root.len()..].to_owned();
                let ballot =
                    (part == Part::Ballot && member.size <= MAX_BALLOT_BYTES).then(|| syntax.ballot(&path, &bytes));
                Ok(match ballot {
                    Some(Ok(ballot)) => Piece::Ballot(path, Box::new(ballot)),
                    _ if part == Part::Rows => Piece::Rows(syntax.ballot_rows(&path, &bytes).map(Box::new)?),
                    _ => Piece::File(path, bytes.into_owned()),
                })
            };
            let pieces: Vec<Piece> = machine.on_threads(|| members.par_iter().map(read).collect::<Result<_>>())?;
            let (mut files, mut paths, mut ballots, mut batches) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for piece in pieces {
                match piece {
                    Piece::File(path, bytes) => files.push((path, bytes)),
                    Piece::Rows(rows) => batches.push(*rows),
                    Piece::Ballot(path, ballot) => {
                        paths.push(path);
                        ballots.push(*ballot);
                    }
                }
            }
            batches.push((paths.into(), Ballots::new(&ballots, syntax.element_bytes)));
            converted.files += files.len() as u64;
            writer.files(&files)?;
            for (paths, ballots) in batches {
                converted.ballots += ballots.rows() as u64;
                writer.rows(paths, ballots.to_array(syntax))?;
            }
            monitor.advance(members.len() as u64, if header { 0.0 } else { source.position() });
        }
    }
    writer.finish()?;
    Ok(Some(converted))
}

enum Piece {
    File(String, Vec<u8>),
    Ballot(String, Box<proofmill_formats::electionguard::Ballot>),
    /// A batch of a table that is converted again.
    Rows(Box<(arrow_array::StringArray, Ballots)>),
}
