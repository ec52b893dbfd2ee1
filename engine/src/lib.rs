//! Equations, batching, blame, jobs and reports, with one module per protocol.
