//! Writing a record of epochs, and converting one.

use std::path::Path;

use proofmill_formats::anonpass::{MANIFEST, Manifest, Place, Record, VERSION, requests_file};
use proofmill_formats::json::to_file;
use proofmill_formats::mix::Hex;
use proofmill_formats::record_table::{RecordSink, RecordWriter, no_items};
use proofmill_formats::source::Source;

use super::{FORMAT, PublicKey, Request};
use crate::job::{Machine, Monitor};
use crate::{Converted, Error, Result};

/// A file has at most so many requests, and at most so many bytes of them unless it has only one.
pub const FILE_ROWS: usize = 1 << 13;
const FILE_BYTES: usize = 8 << 20;

pub struct Recorder {
    sink: RecordSink,
    manifest: Manifest,
    epoch: u64,
}

impl Recorder {
    /// `resumed` says that the server had admitted someone before the record begins.
    pub fn create(out: &Path, key: &PublicKey, max_epochs: u8, resumed: bool, expected_bytes: u64) -> Result<Self> {
        let (service, key) = (key.service().to_owned(), Hex(key.bytes().to_vec()));
        let manifest = Manifest { version: VERSION, service, key, max_epochs, resumed, files: 0, requests: 0 };
        Ok(Self { sink: RecordSink::create(out, no_items(), expected_bytes)?, manifest, epoch: 0 })
    }

    /// Adds requests that came in this epoch of the server, in their order.
    pub fn add(&mut self, epoch: u64, mut requests: &[Request]) -> Result<()> {
        if epoch < std::mem::replace(&mut self.epoch, epoch) {
            return Err(Error::Usage(format!("epoch {epoch} goes backwards")));
        }
        while !requests.is_empty() {
            let mut bytes = 0;
            let fits = |request: &&Request| {
                bytes += request.sender.len() + request.message.len() + request.bind.len();
                bytes <= FILE_BYTES
            };
            let file;
            (file, requests) = requests.split_at(requests.iter().take(FILE_ROWS).take_while(fits).count().max(1));
            let place = Place { number: self.manifest.files, epoch };
            self.sink.add(place.name(), requests_file(place, file)?)?;
            self.manifest.files += 1;
            self.manifest.requests += file.len() as u64;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.sink.add(MANIFEST.to_owned(), to_file(&self.manifest))?;
        Ok(self.sink.finish()?)
    }
}

pub(super) fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let Some(record) = Record::find(source)? else { return Ok(None) };
    monitor.begin("converting", "files");
    let (mut writer, mut files) = (RecordWriter::of_files(out)?, 1);
    writer.files(&[(MANIFEST.to_owned(), to_file(&record.manifest))])?;
    for member in record.files(source) {
        let member = member?;
        writer.files(&[(member.path[record.root.len()..].to_owned(), member.read()?.into_owned())])?;
        files += 1;
        monitor.advance(1, source.position());
    }
    writer.finish()?;
    Ok(Some(Converted { format: FORMAT, ballots: 0, files }))
}
