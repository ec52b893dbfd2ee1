//! Mix-nets of five kinds: ElGamal re-encryption, universal re-encryption, ElGamal decryption, RSA onions and hybrid
//! onions.
//!
//! The parties work through a *cascade*, a folder to which each adds one file. An auditor and a party about to use its
//! key run the same [`review`] of it.

mod board;
mod cascade;
mod checks;
mod decryption;
mod examiner;
mod generate;
mod generators;
mod inputs;
mod keys;
mod ledger;
mod onion;
mod padding;
mod parties;
mod request;
mod review;
mod rules;
mod screening;
mod shuffling;
mod state;
#[cfg(test)]
mod tests;
mod transcript;
mod universal;
mod work;

use std::path::Path;

use board::Board;
use cascade::Cascade;
use examiner::Examiner;
pub use proofmill_formats::mix::Hex;
use proofmill_formats::record_table;
use proofmill_formats::source::Source;
pub use request::{Request, message_column};
use rules::Rules;
use serde_json::json;

use crate::job::pieces::InPieces;
use crate::job::{Machine, Monitor, Session, Task};
use crate::protocol::Protocol;
use crate::report::Audit;
use crate::{Converted, Result};

pub(crate) const PROTOCOL: Protocol = Protocol {
    landmark: "a mix-net's cascade has a cascade.json",
    is_landmark: board::is_setup,
    is_familiar: board::is_part,
    audit,
    convert,
    kinds: &["mix"],
    generate: generate::generate,
    stages: &[
        Task::decoder::<InPieces<inputs::Encrypt>>,
        Task::decoder::<InPieces<inputs::Inputs>>,
        Task::decoder::<InPieces<generators::Derive>>,
        Task::decoder::<InPieces<onion::Wrap>>,
        Task::decoder::<InPieces<onion::Peel>>,
    ],
};

fn audit(source: &Source, session: &Session) -> Result<Option<Audit>> {
    let Some(board) = session.reading(|| Board::find(source, board::is_part))? else { return Ok(None) };
    let rules = board.rules()?;
    let mut examiner = Examiner::new(&rules, session)?;
    let ended = examine(&rules, &board, &mut examiner);
    examiner.audit.survive(ended)?;
    Ok(Some(examiner.audit))
}

fn examine(rules: &Rules, board: &Board, examiner: &mut Examiner) -> Result<()> {
    examiner.audit.counts.insert("routers", rules.setup.routers.into());
    let Some(cascade) = Cascade::check(rules, board, examiner)? else {
        examiner
            .audit
            .warnings
            .extend(examiner.obstacle.iter().map(|why| format!("Only the keys were checked: {why}.")));
        return Ok(());
    };
    let identity = const_hex::encode(cascade.identity);
    examiner.audit.election = format!("{} ({identity})", rules.setup.name).trim_start().to_owned();
    let state = review::review(&cascade, board, examiner)?;

    let Examiner { audit, drops, obstacle, .. } = examiner;
    audit.counts.insert("dropped", drops.count);
    if obstacle.is_none() && state.steps > 0 && audit.failures() > 0 {
        audit.warnings.push("Every failure is a sender's. Those inputs were left out, and no step failed.".to_owned());
    }
    let dropped = Vec::from_iter(drops.listed.iter().map(|(item, reason)| format!("{item}: {reason}")));
    audit.result = json!({"identity": identity, "last_digest": const_hex::encode(state.previous), "dropped": dropped});
    Ok(())
}

fn convert(source: &Source, out: &Path, _: &Machine, monitor: &Monitor) -> Result<Option<Converted>> {
    let Some(board) = Board::find(source, board::is_part)? else { return Ok(None) };
    monitor.begin("writing the table", "");
    let files = record_table::write_files(out, board.files().map(|(path, file)| (path.to_owned(), file)))?;
    Ok(Some(Converted { format: "mix", ballots: 0, files }))
}
