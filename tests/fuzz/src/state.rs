//! The parties' keys, credentials and saved tables.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use proofmill_engine::{Request, anonpass, riposte};
use proofmill_formats::spelling::sha256;
use serde_json::json;

use crate::sample::{Case, SESSION, blaming_the_input};

type Hash = fn(&[u8]) -> [u8; 32];

/// A file that ends in a checksum gets the right one, or no change to it would be read.
fn with_checksum(case: &Case) -> Vec<u8> {
    let hashes: [Hash; 2] = [|bytes| sha256(bytes), |bytes| blake3::hash(bytes).into()];
    let (honest, mut bytes) = (case.sample.files[case.index].1.split_last_chunk(), case.bytes.to_vec());
    let hash = hashes.into_iter().find(|hash| honest.is_some_and(|(body, sum)| hash(body) == *sum));
    if let (Some(hash), Some((body, sum))) = (hash, bytes.split_last_chunk_mut()) {
        *sum = hash(body);
    }
    bytes
}

pub fn open(case: &Case) {
    let folder = Case { bytes: &with_checksum(case), ..*case }.as_folder();
    if folder.join("table").exists() {
        blaming_the_input(riposte::Server::open(&SESSION, &folder));
    } else if folder.join("credential").exists() {
        let client = anonpass::Client::open(&folder.join("credential"));
        blaming_the_input(client.and_then(|client| client.login(7, 1, b"")));
    } else if folder.join("secret.key").exists() {
        blaming_the_input(anonpass::Server::open(&anonpass::Settings { folder, max_epochs: 8, epoch_seconds: None }));
    } else {
        let path = |path: PathBuf| json!({"bytes": path.as_os_str().as_bytes()});
        let action = json!({"decrypt": {"key": path(folder.join("receiver-1.key"))}});
        let request = json!({"mix": {"cascade": path(folder.join("cascade")), "action": action}});
        blaming_the_input(serde_json::from_value::<Request>(request).unwrap().run(&SESSION));
    }
}
