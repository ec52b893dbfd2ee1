//! Arrow schemas, and streaming readers and writers of outside formats.
