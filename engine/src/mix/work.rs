//! What the parties compute. Nothing here checks what it is given, or writes a file.

use proofmill_formats::mix::{Kind, Party, Role, StepHeader, Table};
use proofmill_kernels::secret::Randomness;

use super::cascade::Cascade;
use super::examiner::Examiner;
use super::keys::SecretKey;
use super::screening::Fault;
use super::state::{State, step_digest};
use super::{decryption, inputs, onion, shuffling, universal};
use crate::Result;
use crate::job::Session;

/// A sender's table for padded messages. Only a universal cascade lets it choose the receiver.
pub fn submission(
    cascade: &Cascade,
    (sender, receiver): (&str, u32),
    padded: &[u8],
    randomness: &mut Randomness,
    session: &Session,
) -> Result<Table<'static>> {
    let key = match cascade.rules.kind() {
        Kind::Rsa | Kind::Hybrid => return Ok(Table::new(vec![onion::wrap(cascade, padded, session)?])),
        Kind::Universal => cascade.key(Party { role: Role::Receiver, number: receiver }).encryption.0.clone(),
        Kind::Reencryption | Kind::Decryption => cascade.key_from(Party { role: Role::Router, number: 1 }),
    };
    Ok(Table::new(inputs::encrypt(cascade, (sender, key), padded, randomness, session)?))
}

/// A party's step, not yet signed. Onions that do not open are marked in `state`.
pub fn step(
    cascade: &Cascade,
    state: &mut State,
    (party, key): (Party, &SecretKey),
    randomness: &mut Randomness,
    examiner: &mut Examiner,
) -> Result<(Table<'static>, StepHeader)> {
    let (rules, session, list) = (cascade.rules, examiner.session, state.kept());
    let (context, mut header, mut columns) = (state.context(cascade, party), state.header(), Vec::new());
    if rules.kind().is_onion() {
        let (inner, closed) = onion::peel(cascade, (party, &key.decryption), &list[0], randomness, session)?;
        let rows = state.kept_rows();
        closed.into_iter().for_each(|index| state.faults[rows[index] as usize] = Some(Fault::Unopened));
        (columns, header) = (vec![inner], state.header());
    } else if rules.kind() == Kind::Universal {
        columns = universal::mix(rules.group(), &list, randomness, session)?;
    } else {
        if party.role == Role::Router {
            (columns, header.shuffle) = shuffling::prove(cascade, (party, &context), &list, randomness, examiner)?;
        }
        if rules.decrypts(party) {
            let (d, list) = (key.exponent(rules.group()), columns.get(..list.len()).unwrap_or(&list));
            let c = decryption::decrypt(rules.group(), list, &d, session)?;
            header.decryption = decryption::prove(rules.group(), (&d, &context), (list, &c), randomness, session)?;
            columns.extend(c);
        }
    }
    Ok((Table::new(columns), header))
}

/// Gives the table its header, and signs both.
pub fn sign(
    cascade: &Cascade,
    (party, key): (Party, &SecretKey),
    table: &mut Table,
    header: &StepHeader,
) -> Result<()> {
    table.header = serde_json::to_string(header).expect("the header has only strings as keys");
    table.signature = const_hex::encode(key.sign(&step_digest(cascade, party, table)?)?);
    Ok(())
}
