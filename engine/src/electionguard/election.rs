//! What checking a ballot or a decryption needs to know about the election.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use proofmill_formats::electionguard::{Context, Generation, Guardian, Header, Syntax};
use proofmill_formats::table::Word;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};

use super::transcript::{Reduction, Transcript};
use crate::statement::{Base, Member, Statement, scalar};

/// The group and the keys, whatever the ballots are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setting {
    pub syntax: Syntax,
    pub group: Group,
    /// Only a standard group is known to have prime order.
    pub standard: bool,
    pub reduction: Reduction,
    pub context: Context,
    pub guardians: Vec<Guardian>,
}

impl Setting {
    pub fn generation(&self) -> Generation {
        self.syntax.dialect.generation()
    }

    pub fn transcript(&self) -> Transcript<'_> {
        Transcript {
            generation: self.generation(),
            group: &self.group,
            reduction: self.reduction,
            context: &self.context,
        }
    }

    /// An empty statement, and g in it.
    pub fn statement(&self) -> (Statement<'_>, Base) {
        let mut statement = Statement::new(&self.group, self.standard);
        let g = statement.fixed(&Member::generator(&self.group));
        (statement, g)
    }

    pub fn below_q(&self, number: &[u8]) -> bool {
        scalar(number) < *self.group.order()
    }
}

/// An election whose joint key is in the group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Election {
    pub setting: Setting,
    pub joint_key: Member,
    pub rules: Rules,
}

impl Election {
    /// An empty statement, and g and K in it.
    pub fn statement(&self) -> (Statement<'_>, Base, Base) {
        let (mut statement, g) = self.setting.statement();
        let key = statement.fixed(&self.joint_key);
        (statement, g, key)
    }
}

/// The manifest, indexed by id. Selection ids may repeat between contests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rules {
    pub contests: BTreeMap<String, ContestRules>,
    pub styles: BTreeMap<String, StyleRules>,
    /// The contest id and selection id of each slot of the tally.
    pub slots: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ContestRules {
    pub order: u32,
    pub district: String,
    /// L, the most votes in the contest.
    pub limit: u32,
    /// R, the most votes for one selection.
    pub option_limit: u32,
    pub description_hash: Option<Word>,
    pub selections: BTreeMap<String, SelectionRules>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SelectionRules {
    pub order: u32,
    pub description_hash: Option<Word>,
    pub slot: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StyleRules {
    pub districts: BTreeSet<String>,
    /// How many contests these districts have.
    pub contests: usize,
}

impl Rules {
    pub fn new(header: &Header, transcript: Transcript) -> Self {
        let (h, manifest) = (transcript.text(), &header.manifest);
        let (mut contests, mut slots) = (BTreeMap::new(), Vec::new());
        for (index, contest) in manifest.contests.iter().enumerate() {
            let wording = header.wording.as_ref().map(|wording| &wording.contests[index]);
            let mut selections = BTreeMap::new();
            for selection in &contest.ballot_selections {
                let description_hash = wording.map(|_| h.selection_description(selection));
                let rules =
                    SelectionRules { order: selection.sequence_order, description_hash, slot: slots.len() as u32 };
                selections.insert(selection.object_id.clone(), rules);
                slots.push((contest.object_id.clone(), selection.object_id.clone()));
            }
            let rules = ContestRules {
                order: contest.sequence_order,
                district: contest.electoral_district_id.clone(),
                limit: contest.votes_allowed.unwrap_or(contest.number_elected),
                // The 1.x manifest hash does not cover this field, and their proofs have two branches.
                option_limit: contest.option_selection_limit.filter(|_| wording.is_none()).unwrap_or(1),
                description_hash: wording.map(|wording| h.contest_description(contest, wording)),
                selections,
            };
            contests.insert(contest.object_id.clone(), rules);
        }
        let per_district = contests.values().map(|contest| &contest.district).counts();
        let styles = manifest.ballot_styles.iter().map(|style| {
            let districts: BTreeSet<String> = style.geopolitical_unit_ids.iter().flatten().cloned().collect();
            let contests = districts.iter().filter_map(|district| per_district.get(district)).sum();
            (style.object_id.clone(), StyleRules { districts, contests })
        });
        Self { styles: styles.collect(), contests, slots }
    }

    pub fn slot(&self, contest: &str, selection: &str) -> Option<u32> {
        Some(self.contests.get(contest)?.selections.get(selection)?.slot)
    }
}
