//! Which file of a record is which, by its path.

use crate::source::is_litter;

/// The role of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Constants,
    Manifest,
    Context,
    Config,
    Initialized,
    Guardian,
    /// A file that marks a dialect that cannot be read, which it names.
    Foreign(&'static str),
    EncryptedTally,
    Tally,
    Coefficients,
    Device,
    Chain,
    Ballot,
    /// A batch of ballots from a table.
    Rows,
    /// The decryption of a challenged ballot.
    Opened,
    /// A file among the ballots that is not named like one.
    Stray,
}

impl Part {
    /// Whether the file is needed before any ballot can be checked.
    pub fn is_header(self) -> bool {
        self < Part::EncryptedTally
    }
}

const FOLDERS: [(&str, Part); 6] = [
    ("guardians", Part::Guardian),
    ("encryption_devices", Part::Device),
    ("submitted_ballots", Part::Ballot),
    ("encrypted_ballots", Part::Ballot),
    ("spoiled_ballots", Part::Opened),
    ("challenged_ballots", Part::Opened),
];

const FILES: [(&str, Part); 10] = [
    ("constants.json", Part::Constants),
    ("manifest.json", Part::Manifest),
    ("context.json", Part::Context),
    ("election_config.json", Part::Config),
    ("election_initialized.json", Part::Initialized),
    ("encrypted_tally.json", Part::EncryptedTally),
    ("tally.json", Part::Tally),
    ("coefficients.json", Part::Coefficients),
    ("description.json", Part::Foreign("an ElectionGuard record of 2020 (it has description.json)")),
    ("election_parameters.json", Part::Foreign("an ElectionGuard 2.1 record (it has election_parameters.json)")),
];

/// The folder that holds the record (empty, or ending in `/`) and the file's role in it, if it has one.
pub fn classify(path: &str) -> Option<(&str, Part)> {
    if path.starts_with(crate::record_table::ROWS_PREFIX) {
        return Some(("", Part::Rows));
    }
    let name = path.rsplit('/').next()?;
    let known = |table: &[(&str, Part)], name: &str| {
        table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, part)| part)
    };
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_json = extension.eq_ignore_ascii_case("json") && !is_litter(name);
    let folders = &path[..path.len() - name.len()];
    let mut start = 0;
    for folder in folders.split_terminator('/') {
        let part = match known(&FOLDERS, folder) {
            None if folder == "private_data" || folder == "__MACOSX" => return None,
            None => {
                start += folder.len() + 1;
                continue;
            }
            Some(Part::Ballot | Part::Opened) if !is_json => Part::Stray,
            Some(_) if !is_json => return None,
            Some(Part::Ballot) if name.eq_ignore_ascii_case("ballot_chain.json") => Part::Chain,
            Some(part) => part,
        };
        return Some((&path[..start], part));
    }
    let protobuf =
        (extension == "protobuf" && !is_litter(name)).then_some(Part::Foreign("an ElectionGuard record in protobuf"));
    Some((folders, known(&FILES, name).or(protobuf)?))
}

/// The id that writers put in the name of a ballot's file: the best name for a ballot whose file cannot be read.
pub fn name_from_path(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let prefixes = ["submitted_ballot_", "spoiled_ballot_", "eballot-", "dballot-"];
    prefixes.iter().find_map(|prefix| stem.strip_prefix(prefix)).unwrap_or(stem)
}
