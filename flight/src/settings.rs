//! Where the service listens, who may call it, and how much it takes on.

use std::net::SocketAddr;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};
use serde::{Deserialize, Serialize};
use tonic::transport::{Identity, Server, ServerTlsConfig};

const TOKEN_LETTERS: usize = 32;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub connections: usize,
    /// Calls that are being received, are waiting or are being answered.
    pub calls: usize,
    pub request_rows: usize,
    pub request_bytes: usize,
    /// Rows that are waiting or running.
    pub queue_rows: usize,
    /// The requests and answers of all calls together.
    pub queue_bytes: usize,
    /// A batch starts when it has so many rows, or when no request has joined it for so long.
    pub batch_rows: usize,
    pub batch_milliseconds: usize,
    /// For a request to arrive, and at the end for an answer to leave.
    pub transfer_seconds: usize,
    /// Answers are kept for retries until either is passed.
    pub retry_bytes: usize,
    pub retry_seconds: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 512,
            calls: 1024,
            request_rows: 1 << 16,
            request_bytes: 64 << 20,
            queue_rows: 1 << 18,
            queue_bytes: 512 << 20,
            batch_rows: 1 << 16,
            batch_milliseconds: 2,
            transfer_seconds: 30,
            retry_bytes: 64 << 20,
            retry_seconds: 600,
        }
    }
}

impl Limits {
    fn check(&self) -> Result<(), String> {
        let ranges = [
            ("connections", self.connections, 1, 1 << 20),
            ("calls", self.calls, 1, 1 << 20),
            ("request_rows", self.request_rows, 1, 1 << 24),
            ("request_bytes", self.request_bytes, 1 << 10, 1 << 30),
            ("queue_rows", self.queue_rows, self.request_rows, 1 << 30),
            ("queue_bytes", self.queue_bytes, self.request_bytes, 1 << 40),
            ("batch_rows", self.batch_rows, 1, 1 << 24),
            ("batch_milliseconds", self.batch_milliseconds, 0, 60_000),
            ("transfer_seconds", self.transfer_seconds, 1, 3600),
            ("retry_bytes", self.retry_bytes, 1 << 10, 1 << 40),
            ("retry_seconds", self.retry_seconds, 1, 1 << 24),
        ];
        match ranges.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((name, _, least, most)) => Err(format!("the limit {name} must be from {least} to {most}")),
            None => Ok(()),
        }
    }

    pub(crate) fn transfer(&self) -> Duration {
        Duration::from_secs(self.transfer_seconds as u64)
    }
}

/// A chain of certificates and its private key, in PEM.
pub struct Tls {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// Only its hash is kept, so a comparison's time does not even show its length.
pub(crate) struct Token(Digest);

impl Token {
    pub fn is_in(&self, authorization: &[u8]) -> bool {
        let Some((scheme, token)) = authorization.split_at_checked("bearer ".len()) else { return false };
        scheme.eq_ignore_ascii_case(b"bearer ")
            && verify_slices_are_equal(digest(&SHA256, token.trim_ascii()).as_ref(), self.0.as_ref()).is_ok()
    }
}

/// Settings that are safe to listen with.
pub struct Settings {
    pub(crate) address: SocketAddr,
    pub(crate) token: Token,
    pub(crate) limits: Limits,
    pub(crate) server: Server,
    pub(crate) scheme: &'static str,
}

impl Settings {
    pub fn new(address: SocketAddr, token: &str, tls: Option<Tls>, limits: Limits) -> Result<Self, String> {
        limits.check()?;
        if token.len() < TOKEN_LETTERS || !token.bytes().all(|letter| letter.is_ascii_graphic()) {
            return Err(format!("a token has at least {TOKEN_LETTERS} printable ASCII characters, and no space"));
        }
        // HTTP/1 is for probes and Prometheus. A peer may open more streams than there are calls, and so be refused.
        let server = Server::builder()
            .accept_http1(true)
            .max_concurrent_streams(2 * limits.calls as u32 + 100)
            .http2_keepalive_interval(Some(Duration::from_secs(60)));
        let (server, scheme) = match tls {
            Some(Tls { certificate, key }) => {
                let secured = server.tls_config(ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)));
                let unusable = |error: tonic::transport::Error| {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    format!("the certificate and key for TLS cannot be used: {cause}")
                };
                (secured.map_err(unusable)?, "grpc+tls")
            }
            None if address.ip().to_canonical().is_loopback() => (server, "grpc"),
            None => {
                return Err(format!(
                    "{address} is not a loopback address, so it needs TLS: give \"tls\" a certificate and a key"
                ));
            }
        };
        Ok(Self { address, token: Token(digest(&SHA256, token.as_bytes())), limits, server, scheme })
    }
}
