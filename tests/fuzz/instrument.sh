#!/bin/sh
# A RUSTC_WRAPPER that adds libFuzzer's counters to our own crates only. Safe Rust needs no sanitizer.
counters="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table"
case "$CARGO_CRATE_NAME" in
# Tracing comparisons would slow arithmetic down, and teach nothing.
proofmill_kernels) exec "$@" $counters ;;
proofmill_*) exec "$@" $counters -Cllvm-args=-sanitizer-coverage-trace-compares ;;
*) exec "$@" ;;
esac
