//! The structural hash of the manifest in the 1.x dialects. It does not cover `candidates`.

use proofmill_formats::electionguard::manifest::{
    Annotated, Contact, Contest, ContestWording, Manifest, Selection, Text, Wording,
};
use proofmill_formats::table::Word;

use super::hash::Item::{Hash, Null, Small, Text as Str};
use super::hash::{Item, TextHash};

impl TextHash<'_> {
    pub fn manifest(self, manifest: &Manifest, wording: &Wording) -> Word {
        let units = wording.geopolitical_units.iter().map(|unit| {
            self.item([Str(&unit.object_id), Str(&unit.name), Str(&unit.kind), self.contact(&unit.contact_information)])
        });
        let parties = wording.parties.iter().flatten().map(|party| {
            let [abbreviation, color, logo] = [&party.abbreviation, &party.color, &party.logo_uri].map(Item::text);
            self.item([Str(&party.object_id), self.text(&party.name), abbreviation, color, logo])
        });
        let contests = manifest.contests.iter().zip(&wording.contests);
        let styles = manifest.ballot_styles.iter().map(|style| {
            let (units, parties) = (self.strings(&style.geopolitical_unit_ids), self.strings(&style.party_ids));
            self.item([Str(&style.object_id), units, parties, Item::text(&style.image_uri)])
        });
        self.of([
            Str(&manifest.election_scope_id),
            Str(&wording.kind),
            Str(&wording.start_date),
            Str(&wording.end_date),
            self.text(&wording.name),
            self.contact(&wording.contact_information),
            self.list(units),
            self.list(parties),
            self.list(contests.map(|(contest, wording)| Hash(self.contest_description(contest, wording)))),
            self.list(styles),
        ])
    }

    pub fn contest_description(self, contest: &Contest, wording: &ContestWording) -> Word {
        self.of([
            Str(&contest.object_id),
            Small(contest.sequence_order.into()),
            Str(&contest.electoral_district_id),
            Str(&wording.vote_variation),
            self.text(&wording.ballot_title),
            self.text(&wording.ballot_subtitle),
            Item::text(&wording.name),
            Small(contest.number_elected.into()),
            contest.votes_allowed.map_or(Null, |votes| Small(votes.into())),
            self.list(contest.ballot_selections.iter().map(|selection| Hash(self.selection_description(selection)))),
        ])
    }

    pub fn selection_description(self, selection: &Selection) -> Word {
        self.of([Str(&selection.object_id), Small(selection.sequence_order.into()), Str(&selection.candidate_id)])
    }

    fn text(self, text: &Option<Text>) -> Item<'static> {
        let Some(text) = text else { return Null };
        self.item([self.list(text.text.iter().flatten().map(|t| self.item([Str(&t.value), Str(&t.language)])))])
    }

    fn contact(self, contact: &Option<Contact>) -> Item<'static> {
        let Some(Contact { name, address_line, email, phone }) = contact else { return Null };
        let annotated = |list: &Option<Vec<Annotated>>| {
            self.list(list.iter().flatten().map(|entry| self.item([Str(&entry.annotation), Str(&entry.value)])))
        };
        self.item([Item::text(name), self.strings(address_line), annotated(email), annotated(phone)])
    }

    fn strings(self, strings: &Option<Vec<String>>) -> Item<'static> {
        self.list(strings.iter().flatten().map(|string| Str(string)))
    }
}
