//! A cascade whose keys are all there and proven.

use std::collections::HashMap;

use proofmill_formats::mix::{Party, PublicKey, Role, key_path};

use super::board::Board;
use super::checks::*;
use super::examiner::Examiner;
use super::keys;
use super::rules::Rules;
use super::transcript::{Digest, Transcript};
use crate::Result;

pub struct Cascade<'r> {
    pub rules: &'r Rules,
    /// In the order of the parties.
    keys: Vec<PublicKey>,
    /// The digest of the set-up and all keys, which every input and step is bound to.
    pub identity: Digest,
}

impl<'r> Cascade<'r> {
    /// The caller vouches for the keys.
    pub fn new(rules: &'r Rules, keys: Vec<PublicKey>) -> Self {
        let identity = Transcript::new("cascade").with(rules.digest).with_json(&keys).digest();
        Self { rules, keys, identity }
    }

    /// Nothing if a key is missing or bad.
    pub fn check(rules: &'r Rules, board: &Board, examiner: &mut Examiner) -> Result<Option<Self>> {
        let (mut keys, mut holders, mut absent) = (Vec::new(), HashMap::new(), Vec::new());
        for party in rules.setup.parties() {
            let Some(bytes) = board.document(&key_path(party))? else {
                examiner.unknown(KEYS, party)?;
                absent.push(party.to_string());
                continue;
            };
            let key = match PublicKey::parse(&key_path(party), &bytes) {
                Err(error @ proofmill_formats::Error::Malformed { .. }) => {
                    examiner.judge(KEYS, party, Some(error))?;
                    continue;
                }
                key => key?,
            };
            examiner.judge(KEYS, party, keys::flaw(rules, party, &key))?;
            let parts = [&key.signing.0, &key.encryption.0].into_iter().filter(|part| !part.is_empty());
            let twin = parts.filter_map(|part| holders.insert(part.clone(), party)).last();
            examiner.judge(KEYS_DISTINCT, party, twin.map(|twin| format!("{twin} has the same key")))?;
            keys.push(key);
        }
        if !absent.is_empty() {
            examiner.obstacle.get_or_insert_with(|| format!("there is no key yet from {}", absent.join(", ")));
            return Ok(None);
        }
        examiner.audit.finish(KEYS..=KEYS_DISTINCT);
        Ok(examiner.obstacle.is_none().then(|| Self::new(rules, keys)))
    }

    pub fn key(&self, party: Party) -> &PublicKey {
        let before = if party.role == Role::Router { 0 } else { self.rules.setup.routers };
        &self.keys[(before + party.number - 1) as usize]
    }

    /// The party whose signing key this is.
    pub fn holder(&self, signing_key: &[u8]) -> Option<Party> {
        self.rules.setup.parties().find(|&party| self.key(party).signing.0 == signing_key)
    }

    /// The key that a list is under when it reaches this party: the product of its key and all later ones.
    pub fn key_from(&self, first: Party) -> Vec<u8> {
        let holders = self.rules.setup.parties().skip_while(|&party| party != first);
        let (group, keys) = (self.rules.group(), holders.filter(|&party| self.rules.decrypts(party)));
        keys.fold(group.identity(), |product, party| group.multiply(&product, &self.key(party).encryption.0))
    }
}
