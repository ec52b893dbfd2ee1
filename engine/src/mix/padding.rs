//! Messages of any length as items of one: the message, the byte 0x80, then zeros.

use proofmill_formats::mix::Column;
use proofmill_kernels::secret::SecretBytes;
use rayon::prelude::*;

use super::rules::Rules;
use crate::{Error, Result};

const END: u8 = 0x80;
const READ_BYTES: usize = 1 << 24;

/// Why a cascade cannot carry a message.
fn flaw(rules: &Rules, message: &[u8]) -> Option<String> {
    let (length, most) = (message.len(), rules.setup.message_bytes as usize);
    match () {
        () if length > most => Some(format!("it has {length} bytes, and this cascade's --message-bytes is {most}")),
        () if !rules.setup.binary && str::from_utf8(message).is_err() => {
            Some("it is not UTF-8 text, and this cascade was not set up with --binary".to_owned())
        }
        () => None,
    }
}

pub fn pad(rules: &Rules, messages: &[impl AsRef<[u8]>]) -> Result<SecretBytes> {
    let mut padded = SecretBytes::zeros(messages.len() * rules.padded_bytes());
    for ((number, message), item) in (1..).zip(messages).zip(padded.expose_mut().chunks_mut(rules.padded_bytes())) {
        let message = message.as_ref();
        if let Some(flaw) = flaw(rules, message) {
            return Err(Error::Column(format!("message {number}: {flaw}")));
        }
        item[..message.len()].copy_from_slice(message);
        item[message.len()] = END;
    }
    Ok(padded)
}

/// For each row of a cascade's plaintexts its message, or nothing if the sender put something else there.
pub fn unpad(rules: &Rules, plaintexts: &[Column]) -> Result<Vec<Option<Vec<u8>>>> {
    let (count, width, mut messages) = (plaintexts[0].rows(), plaintexts[0].width(), Vec::new());
    let payload =
        |value: &[u8]| if rules.kind().is_onion() { Some(value.to_vec()) } else { rules.embedding().extract(value) };
    let step = READ_BYTES.div_ceil(width * plaintexts.len());
    for rows in (0..count).step_by(step).map(|start| start..count.min(start + step)) {
        let columns = plaintexts.iter().map(|column| Ok(column.read(rows.clone())?)).collect::<Result<Vec<_>>>()?;
        messages.par_extend((0..rows.len()).into_par_iter().map(|row| {
            let payloads = columns.iter().map(|column| payload(&column[row * width..][..width]));
            let mut message = payloads.collect::<Option<Vec<_>>>()?.concat();
            message.truncate(message.iter().rposition(|&byte| byte != 0).filter(|&end| message[end] == END)?);
            flaw(rules, &message).is_none().then_some(message)
        }));
    }
    Ok(messages)
}
