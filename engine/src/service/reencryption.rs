//! ElGamal re-encryption under one public key y: (a, b) becomes (a·g^r, b·y^r), for an r that no one learns.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rows::{self, Answer, Packed};
use super::{Desk, no_such_action};
use crate::columns::{self, ByteOrder, Input, Workbench};
use crate::groups::GroupChoice;
use crate::job::pieces::Piecework;
use crate::job::{Session, Worker};
use crate::statement::Member;
use crate::{Error, Result};

const COLUMNS: [&str; 2] = ["a", "b"];
const PIECE_BYTES: usize = 2 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Reencryption {
    group: Group,
    key: Vec<u8>,
}

impl Reencryption {
    pub fn new(group: &GroupChoice, key: Vec<u8>, session: &Session) -> Result<Self> {
        let group = columns::strong(group, session.options())?;
        match Member::new(&group, &key).is_some() && key != group.identity() {
            true => Ok(Self { group, key }),
            false => Err(Error::Usage("the key must be a member of the group, and not the identity".to_owned())),
        }
    }
}

impl Piecework for Reencryption {
    const NAME: &'static str = "re-encrypting";
    /// Which output belongs to which input is a secret too.
    const SECRET: bool = true;

    type Piece = Vec<Packed>;
    type Done = Vec<Answer>;

    /// A part outside the group would pass unchanged, and so mark its ciphertext.
    fn work(&self, piece: Vec<Packed>, worker: &Worker) -> Result<Vec<Answer>> {
        let (group, width) = (&self.group, self.group.element_bytes());
        let inputs = Vec::from_iter(piece.into_iter().map(Packed::unpack));
        let (bench, count) = (Workbench::lent(group, ByteOrder::Big, worker), inputs[0].rows());
        let members = inputs.iter().map(|input| bench.contains(input)).collect::<Result<Vec<_>>>()?;
        let flaw = |row| {
            let (input, _) = inputs.iter().zip(&members).find(|(_, members)| !members.value(row))?;
            Some(input.blame(&input.element_flaw(row, width)))
        };
        let flaws = Vec::from_iter((0..count).map(flaw));
        let good = Vec::from_iter((0..count).filter(|&row| flaws[row].is_none()));
        let r = Secrets::random_nonzero(&Ring::new(group.order()), good.len(), &mut Randomness::system());
        let blind = |input: &Input, base: &[u8]| {
            let elements = input.elements(0..count, width);
            let factors = Vec::from_iter(good.iter().map(|&row| elements.value(row))).concat();
            Ok::<_, Error>(worker.kernels(group)?.secret_powers(Some(&factors), &[(SecretBase::Fixed(base), &r)])?)
        };
        let (a, b) = (blind(&inputs[0], &group.generator())?, blind(&inputs[1], &self.key)?);
        let mut pairs = a.expose().chunks(width).zip(b.expose().chunks(width)).map(|(a, b)| [a, b].concat().into());
        Ok(flaws
            .into_iter()
            .map(|flaw| flaw.map_or_else(|| Ok(pairs.next().expect("each good row has one")), Err))
            .collect())
    }
}

impl Desk for Reencryption {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        (operation == "reencrypt").then(|| rows::binary_schema(&COLUMNS))
    }

    fn answer(&mut self, session: &Session, _: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        let sizes = (COLUMNS.len() * self.group.element_bytes(), PIECE_BYTES);
        Ok(rows::to_arrow(&rows::answer_in_pieces(session, self.clone(), rows, sizes)?, &COLUMNS))
    }

    fn act(&mut self, _: &Session, action: &str, _: Value) -> Result<Value> {
        match action {
            "key" => Ok(json!({"key": const_hex::encode(&self.key)})),
            _ => Err(no_such_action(action, "key")),
        }
    }
}
