//! What the service reads: calls, its configuration, and a caller's own equations. Nothing here opens a socket.

use std::sync::{Arc, LazyLock};

use arrow_array::{Array, BinaryArray};
use arrow_flight::FlightData;
use proofmill_engine::columns::{Input, Workbench};
use proofmill_engine::groups::GroupChoice;
use proofmill_engine::service::Config;
use proofmill_engine::statement::Method;
use proofmill_flight::codec::{Decoder, conform, encode};

use crate::sample::{Case, SESSION, blaming_the_input, options};

/// The messages of a call, each a header and then a body, after their lengths of two bytes.
fn messages(mut bytes: &[u8]) -> impl Iterator<Item = FlightData> {
    let mut part = move || {
        let length = u16::from_le_bytes(*bytes.split_off(..2)?.first_chunk()?);
        Some(bytes.split_off(..bytes.len().min(length.into()))?.to_vec())
    };
    std::iter::from_fn(move || Some(FlightData::new().with_data_header(part()?).with_data_body(part()?)))
}

pub fn flight(case: &Case) {
    let decode = |bytes| {
        let mut decoder = Decoder::new(1 << 16);
        messages(bytes).try_for_each(|message| decoder.push(&message))?;
        decoder.finish()
    };
    let wanted = decode(&case.sample.files[case.index].1).unwrap().schema();
    if let Ok(rows) = decode(case.bytes).and_then(|rows| conform(&rows, &wanted)) {
        rows.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        encode(&rows).unwrap();
    }
}

pub fn configuration(case: &Case) {
    // The paths in it are opened, and must stay in the scratch folder.
    if case.bytes.contains(&b'/') || case.bytes.contains(&b'\\') {
        return;
    }
    let folder = case.as_folder();
    if let Some(config) = blaming_the_input(Config::load(&folder)) {
        blaming_the_input(config.settings(&folder));
        blaming_the_input(config.open_desks(&folder, &SESSION));
    }
}

/// Batched and exact checking agree, on two columns of elements and two of scalars.
pub fn equations(case: &Case) {
    static BENCH: LazyLock<Workbench> = LazyLock::new(|| {
        Workbench::new(&GroupChoice::Named("p256".to_owned()), Default::default(), &options(), Arc::default()).unwrap()
    });
    let Ok(relation) = serde_json::from_slice(case.bytes) else { return };
    let (g, one) = (&BENCH.group().generator()[..], &BENCH.group().identity()[..]);
    let columns: [[&[u8]; 3]; 4] = [[g, one, g], [g, g, b""], [&[1], &[0], &[2]], [&[0; 32], &[1], &[0xff; 32]]];
    let inputs = columns.map(|values| {
        let column = BinaryArray::from_iter_values(values);
        Input::new("column".to_owned(), column.data_type().clone(), vec![Arc::new(column)])
    });
    let check = |method| blaming_the_input(BENCH.check(&relation, &inputs, method)).map(|verdicts| verdicts.reasons);
    assert_eq!(check(Method::Batched), check(Method::Exact));
}
