"""The benchmarks behind `proofmill bench`."""
