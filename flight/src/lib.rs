//! An Arrow Flight front end. It knows nothing of protocols.
