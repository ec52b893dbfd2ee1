//! An audit of a cascade under way, whether an auditor's or a party's before its own step.

use std::fmt::Display;
use std::sync::Arc;

use proofmill_formats::mix::Party;

use super::cascade::Cascade;
use super::checks::{self, *};
use super::generators;
use super::rules::Rules;
use crate::Result;
use crate::job::Session;
use crate::report::{Audit, CheckId, Item};
use crate::spool::Shelf;

/// A result names at most this many of the items that were left out.
const LISTED_DROPS: usize = 1000;

pub struct Examiner<'s> {
    pub session: &'s Session,
    pub audit: Audit,
    /// The first reason for which no party may go on. A sender's fault is none.
    pub obstacle: Option<String>,
    pub drops: Drops,
    generators: Option<(usize, Arc<Shelf>)>,
}

/// Items that were left out of a batch.
#[derive(Default)]
pub struct Drops {
    pub count: u64,
    /// The first ones, each with its reason.
    pub listed: Vec<(String, String)>,
}

impl Drops {
    pub fn extend(&mut self, drops: impl Iterator<Item = (String, String)>) {
        for drop in drops {
            self.count += 1;
            self.listed.extend((self.listed.len() < LISTED_DROPS).then_some(drop));
        }
    }
}

impl<'s> Examiner<'s> {
    pub fn new(rules: &Rules, session: &'s Session) -> Result<Self> {
        let (kind, name) = (rules.kind(), &rules.setup.name);
        let mut audit = Audit::new(&format!("mix-{}", kind.name()), name.clone(), checks::catalogue(kind), session)?;
        (audit.limits, audit.rests_on_sums) = (checks::limits(kind), kind.is_proven());
        audit.premises = CheckId::all(GROUP..=KEYS_DISTINCT).chain(CheckId::all(BATCH..=COMPLETE)).collect();
        if !kind.is_onion() {
            let is_trusted = !rules.is_weak() || session.options().allow_weak_group;
            audit.with(|findings| findings.pass_if(GROUP, is_trusted, || "the group"))?;
            audit
                .warnings
                .extend((!is_trusted).then(|| "The group is too small for its proofs to convince.".to_owned()));
            audit.finish(GROUP..=GROUP);
        }
        Ok(Self { session, audit, obstacle: None, drops: Drops::default(), generators: None })
    }

    pub fn object(&mut self, party: Party, reason: impl Display) {
        self.obstacle.get_or_insert_with(|| format!("{party}: {reason}"));
    }

    /// Records one check of a party's work, and returns whether it passed.
    pub fn judge(&mut self, check: CheckId, party: Party, flaw: Option<impl Display>) -> Result<bool> {
        let flaw = flaw.map(|flaw| flaw.to_string());
        flaw.iter().for_each(|flaw| self.object(party, flaw));
        let passed = flaw.is_none();
        self.audit.with(|findings| findings.flaw(check, flaw, || party.to_string())).map(|()| passed)
    }

    /// Records a check that failed in one row of a step.
    pub fn fault(&mut self, check: CheckId, party: Party, row: usize, reason: &str) -> Result<()> {
        self.object(party, format_args!("row {row}: {reason}"));
        let item = || Item::from(party.to_string()).part(format_args!("row {row}"));
        self.audit.with(|findings| findings.flaw(check, Some(reason.to_owned()), item))
    }

    pub fn outsider(&mut self, party: Party, row: usize, column: &str) -> Result<()> {
        self.fault(MEMBERS, party, row, &format!("{column} is not in the group"))
    }

    pub fn members(&mut self, count: usize) -> Result<()> {
        self.audit.with(|findings| findings.pass(MEMBERS, count))
    }

    /// Records a check that should have had an outcome, and has none.
    pub fn unproven(&mut self, check: CheckId, party: Party) -> Result<()> {
        self.object(party, "its step cannot be checked");
        self.unknown(check, party)
    }

    /// Records a check that leaves the verdict incomplete, but stops no party.
    pub fn unknown(&mut self, check: CheckId, item: impl Display) -> Result<()> {
        self.audit.with(|findings| findings.pass_if(check, false, || item.to_string()))
    }

    /// At least so many.
    pub fn generators(&mut self, cascade: &Cascade, rows: usize) -> Result<Arc<Shelf>> {
        let known = self.generators.take().filter(|(known, _)| *known >= rows);
        let derive = || generators::derive(cascade, rows, self.session).map(|derived| (rows, Arc::new(derived)));
        let derived = known.map_or_else(derive, Ok)?;
        Ok(Arc::clone(&self.generators.insert(derived).1))
    }
}
