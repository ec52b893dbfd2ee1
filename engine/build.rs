//! Fingerprints the sources. Two builds with one version number must not share checkpoints or a cluster.

use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};

const SOURCES: [&str; 4] = ["../kernels/src", "../kernels/cuda", "../formats/src", "src"];

fn hash(path: &Path, sha: &mut Sha256) -> io::Result<()> {
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| hash(entry, sha))?;
    } else if path.extension().is_some_and(|extension| ["rs", "cu", "cuh"].iter().any(|known| extension == *known)) {
        sha.update(Sha256::digest(fs::read(path)?));
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut sha = Sha256::new();
    for folder in SOURCES {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(folder), &mut sha)?;
    }
    let digest: String = sha.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=PROOFMILL_SOURCES={digest}");
    Ok(())
}
