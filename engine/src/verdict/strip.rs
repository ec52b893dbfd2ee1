//! A server takes its layer off a vector: S_l = −x·P_l, with one proof that x is the logarithm of a public element.
//!
//! That is Server Create and Server Verify in every construction, and also how the shuffled pseudonyms are opened.

use proofmill_kernels::secret::{Randomness, SecretBase, Secrets};

use super::claim::{Claim, Known, Run, WEIGHT_BYTES};
use super::message::Signed;
use super::policy::Space;
use super::tools::Tools;
use super::{Hash, Step, halt_on, hash};
use crate::Result;
use crate::transcript::expand;

pub struct Strip<'a> {
    /// A digest that fixes all the rest, and the servers' public elements. A body starts with it.
    pub subject: Hash,
    /// Server j's public element is x times this.
    pub base: &'a [u8],
    pub space: Space,
    /// The P_l.
    pub vector: &'a [u8],
}

impl Strip<'_> {
    fn statement(&self, server: u32, stripped: &[u8]) -> Hash {
        hash("strip", &[&self.subject, &server.to_be_bytes(), stripped])
    }

    /// The body: subject ‖ S ‖ T_1 ‖ T_2 ‖ s.
    pub fn create(&self, tools: &Tools, server: u32, x: &Secrets, randomness: &mut Randomness) -> Result<Vec<u8>> {
        let stripped = tools.powers(self.space, None, &[(SecretBase::Rows(self.vector), &x.neg())])?.reveal();
        let statement = self.statement(server, &stripped);
        let mut weights = vec![0; stripped.len() / tools.rules.width(self.space) * WEIGHT_BYTES];
        expand(&statement, &mut weights);
        let weights = Secrets::from_be_bytes(&tools.rules.ring, &weights, WEIGHT_BYTES);
        let proof =
            tools.prove_equality(&statement, (x, self.base), (self.space, self.vector, &weights), randomness)?;
        Ok([&self.subject[..], &stripped, &proof].concat())
    }

    /// Each server's S. `publics` has an element for each server.
    pub fn verify<'m>(&self, tools: &Tools, publics: &[u8], messages: &[Signed<'m>]) -> Step<Vec<&'m [u8]>> {
        let (rules, mut known) = (tools.rules, Known::new(tools.rules));
        let proof_bytes = rules.signature_bytes() + rules.width(self.space);
        let vectors = vectors(&self.subject, self.vector.len(), proof_bytes, messages)?;
        let [base, publics] = [self.base, publics].map(|members| known.add(rules, Space::Keys, members));
        let vector = known.add(rules, self.space, self.vector);
        let claim = |(message, stripped): (&Signed, &&[u8])| {
            let (mut claim, server) = (Claim::new(rules), message.header.sender);
            let statement = self.statement(server, stripped);
            let (own, weights) = (claim.add(self.space, stripped), claim.weights(&statement, vector.count as usize));
            let pairs: [(Run, Run); 2] =
                [(base, publics.part(server as usize, 1)), (vector.folded(weights), own.folded(weights))];
            claim.equality(&statement, pairs, true, &message.body[message.body.len() - proof_bytes..]);
            claim
        };
        let flaws = tools.judge(&known, &Vec::from_iter(messages.iter().zip(&vectors).map(claim)))?;
        halt_on(
            messages.iter().zip(flaws).filter_map(|(message, flaw)| flaw.map(|_| message.fault("has a false proof"))),
        )?;
        Ok(vectors)
    }
}

/// What stands between the subject and the last `trailer` bytes of each body, which must have this length.
pub fn vectors<'m>(subject: &Hash, length: usize, trailer: usize, messages: &[Signed<'m>]) -> Step<Vec<&'m [u8]>> {
    let is_cut =
        |message: &&Signed| message.body.starts_with(subject) && message.body.len() != subject.len() + length + trailer;
    halt_on(messages.iter().filter(is_cut).map(|message| message.fault("has the wrong length")))?;
    messages.iter().try_for_each(|message| message.after(subject).map(drop))?;
    Ok(messages.iter().map(|message| &message.body[subject.len()..][..length]).collect())
}
