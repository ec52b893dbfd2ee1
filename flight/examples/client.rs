//! A client that knows only Arrow Flight and `docs/service.md`. It uses nothing of Proofmill.
//!
//! `client http://127.0.0.1:8815 TOKEN_FILE DESK OPERATION COLUMN...` reads rows from standard input, as a line of hex
//! values for each, and prints `accepted` or the reason for each.

use std::error::Error;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::{FlightClient, FlightDescriptor};
use futures::TryStreamExt;
use tonic::transport::Endpoint;

fn unhex(digits: &str) -> Option<Vec<u8>> {
    (0..digits.len()).step_by(2).map(|place| u8::from_str_radix(digits.get(place..place + 2)?, 16).ok()).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [address, token_file, desk, operation, names @ ..] = &arguments[..] else {
        return Err("usage: client ADDRESS TOKEN_FILE DESK OPERATION COLUMN...".into());
    };
    let (lines, mut columns) = (std::io::read_to_string(std::io::stdin())?, Vec::new());
    for (index, name) in names.iter().enumerate() {
        let values: Option<Vec<_>> = lines.lines().map(|line| unhex(line.split(' ').nth(index)?)).collect();
        let values = BinaryArray::from_iter_values(values.ok_or("a line has a hex value for each column")?);
        columns.push((name, Arc::new(values) as ArrayRef));
    }

    let mut client = FlightClient::new(Endpoint::from_shared(address.clone())?.connect().await?);
    client.add_header("authorization", &format!("Bearer {}", std::fs::read_to_string(token_file)?.trim()))?;
    let request = FlightDataEncoderBuilder::new()
        .with_flight_descriptor(Some(FlightDescriptor::new_path(vec![desk.clone(), operation.clone()])))
        .build(futures::stream::iter([Ok(RecordBatch::try_from_iter(columns)?)]));
    let mut answers = client.do_exchange(request).await?;
    while let Some(batch) = answers.try_next().await? {
        for (accepted, reason) in batch["accepted"].as_boolean().iter().zip(batch["reason"].as_string::<i32>()) {
            println!("{}", if accepted == Some(true) { "accepted" } else { reason.unwrap_or_default() });
        }
    }
    Ok(())
}
