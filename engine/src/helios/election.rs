//! An election's group and key, and the hash of its proofs.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use itertools::Itertools;
use num_bigint::BigUint;
use proofmill_formats::helios::Description;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};

use crate::elgamal::constant;
use crate::groups;
use crate::statement::{Member, scalar};

/// The group that Helios servers use.
const P: &str = "\
    1632863208493301000238405503380545732960161477118595538973916730908621480040646579903858363495375294167564556218\
    2498120750264980492381375579367675648771293800310370964745767014243638518442553823973482995267304044326777047662\
    9574802693913227893783846194285964464469846943061876447674624609656225800875643392126317758178959584090166763989\
    7567126617963789855768731707617721884323315069515788106125705301913307854592898356222139631316962247550981844266\
    1047018436264806901023966236718367204710755935899013750306107738002364137917426595737403871114187750804346564731\
    250609196846638183903982387884578266136503697493474682071";
const Q: &str = "61329566248342901292543872769978950870633559608669337131139375508370458778917";
const G: &str = "\
    1488749222496318763428242153718604080130400801774349230448173738257193393756872447384710602991504015078403188220\
    6090286938661464458896494215273989547889201144857352611058572236578734319505128042602372864570426550855201448111\
    7465798718112491147816743090626934424423686974499706482326218800017095351430479136614328832871500034298023922293\
    6158360868664324334972779197624724794861893042386618041055845827260662711127004009120307358023890530399447220293\
    0783207472394578498507764703191288249547659899997131166130259700604433891232298182348403175947450284433411265966\
    789131024573629546048637848902243503970966798589660808533";

pub fn standard() -> [BigUint; 3] {
    [P, Q, G].map(constant)
}

/// All that the check of a ballot depends on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Election {
    pub description: Description,
    pub group: Group,
    pub key: Member,
}

impl Election {
    /// The election, or what is wrong with the group and the key that it brings.
    pub fn new(description: Description) -> Result<Self, String> {
        let [p, q, g] = description.group.clone();
        let group = match description.group == standard() {
            true => Group::modp(p, q, g).map_err(|error| error.to_string()),
            false => groups::modular(p, q, g),
        };
        let group = group.map_err(|why| why.trim_start_matches("unsupported group: ").to_owned())?;
        let key = Some(&description.key).filter(|key| key.bits() > 1 && *key < group.modulus());
        let key =
            key.and_then(|key| Member::new(&group, &group.encode(key))).ok_or("its key is 1, or not in the group")?;
        Ok(Self { description, group, key })
    }

    /// "question 2 / choice 1", for each choice.
    pub fn places(&self) -> Vec<String> {
        let questions = (1..).zip(&self.description.questions);
        questions
            .flat_map(|(index, it)| (1..=it.answers.len()).map(move |at| format!("question {index} / choice {at}")))
            .collect()
    }
}

/// The challenge for commitments in decimal, with commas between them. It covers nothing else.
pub fn challenge(transcript: &str) -> BigUint {
    scalar(digest(&SHA1_FOR_LEGACY_USE_ONLY, transcript.as_bytes()).as_ref())
}

pub fn challenge_of(commitments: &[Vec<u8>]) -> BigUint {
    challenge(&commitments.iter().map(|commitment| scalar(commitment)).join(","))
}
