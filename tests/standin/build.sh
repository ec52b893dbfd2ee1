#!/bin/sh
# Builds the stand-in CUDA driver, and prints the folder to put in LD_LIBRARY_PATH.
set -eu
cd "$(dirname "$0")/../.."
cargo build --quiet --release -p proofmill-standin
cd "${CARGO_TARGET_DIR:-target}"
mkdir -p standin
ln -sf ../release/libproofmill_standin.so standin/libcuda.so
ln -sf ../release/libproofmill_standin.so standin/libcuda.so.1
echo "$PWD/standin"
