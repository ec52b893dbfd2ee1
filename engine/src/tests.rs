//! The engine's guards against faults of its own, of an executor and of a device. No record can provoke them.

mod counts;
mod devices;
