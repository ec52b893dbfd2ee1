//! A subscriber. All its state is in its credential's file, and all arithmetic on its secrets takes constant time.

use std::fs::File;
use std::path::{Path, PathBuf};

use proofmill_formats::Error as FileError;
use proofmill_formats::json::MAX_LABEL_BYTES;
use proofmill_formats::sink::DraftFile;
use proofmill_kernels::pairing::{G1, Scalar};
use proofmill_kernels::secret::{Randomness, Secrets};

use super::PublicKey;
use super::keys::{Signature, ring};
use super::message::{EPOCHS, Header, Kind, challenge};
use crate::key_file::KeyFile;
use crate::{Error, Result};

const FILE: KeyFile = KeyFile { name: "an Anon-Pass credential of version 1", heading: b"anonpass credential 1\n" };
/// A, B, W and C.
const REPLY_BYTES: usize = 4 * G1::BYTES;

struct Credential {
    d: Secrets,
    r: Secrets,
    /// The highest that it has proved anything for.
    epoch: u64,
    /// The server's signature, or zeros until that comes.
    reply: [u8; REPLY_BYTES],
    key: PublicKey,
}

fn random() -> Secrets {
    Secrets::random_nonzero(&ring(), 1, &mut Randomness::system())
}

/// x^(q − 2).
fn inverse(x: &Secrets) -> Secrets {
    let exponent = x.ring().modulus() - 2u8;
    let step = |power: Secrets, bit| if exponent.bit(bit) { power.mul(&power).mul(x) } else { power.mul(&power) };
    (0..exponent.bits() - 1).rev().fold(x.clone(), step)
}

/// x·P + y·Q.
fn commit([p, q]: [G1; 2], [x, y]: [&Secrets; 2]) -> G1 {
    p.secret_power(x) * q.secret_power(y)
}

impl Credential {
    fn read(path: &Path) -> Result<Self> {
        let bytes = FILE.read(path)?;
        let parse = || {
            let (numbers, rest) = bytes.expose().split_at_checked(2 * Scalar::BYTES)?;
            let (&epoch, rest) = rest.split_first_chunk()?;
            let (&reply, rest) = rest.split_first_chunk()?;
            let (key, service) = rest.split_at_checked(PublicKey::BYTES)?;
            let key = PublicKey::new(str::from_utf8(service).ok()?.to_owned(), key.to_vec()).ok()?;
            let numbers = Secrets::from_be_bytes(&ring(), numbers, Scalar::BYTES);
            Some(Self { d: numbers.slice(0..1), r: numbers.slice(1..2), epoch: u64::from_be_bytes(epoch), reply, key })
        };
        Ok(parse().ok_or_else(|| FileError::malformed(path.display(), "the credential is malformed"))?)
    }

    fn write(&self, draft: DraftFile) -> Result<()> {
        let (numbers, key) = (Secrets::concat([&self.d, &self.r]).to_be_bytes(Scalar::BYTES), &self.key);
        let content = [numbers.expose(), &self.epoch.to_be_bytes(), &self.reply, key.bytes(), key.service().as_bytes()];
        FILE.write(draft, &content)
    }

    /// The server's points and D = d·B + r·W.
    fn signature(&self) -> Option<Signature> {
        let [a, b, w, c] = [0, 1, 2, 3].map(|index| G1::decode(&self.reply[index * G1::BYTES..][..G1::BYTES]));
        Some([a?, b?, w?, c?, commit([b?, w?], [&self.d, &self.r])])
    }

    /// The message with s_d = k_d + c·d, and s_r = k_r + c·r if there are two nonces.
    fn respond(&self, header: Header, points: &[G1], context: &[u8], nonces: &[&Secrets]) -> Result<Vec<u8>> {
        if context.len() > MAX_LABEL_BYTES {
            return Err(Error::Usage(format!("an account or a binding has at most {MAX_LABEL_BYTES} bytes")));
        }
        let mut message = header.encode();
        message.extend(points.iter().flat_map(G1::encode));
        let c = Secrets::from_public(&ring(), &challenge(&self.key, context, &message).into());
        for (k, secret) in nonces.iter().zip([&self.d, &self.r]) {
            message.extend(k.add(&c.mul(secret)).to_be_bytes(Scalar::BYTES).reveal());
        }
        Ok(message)
    }

    fn prove(&self, header: Header, bind: &[u8]) -> Result<Vec<u8>> {
        let unsigned = || Error::Usage("the credential has no signature yet: finish the registration".to_owned());
        let (signature, k_d, k_r, l) = (self.signature().ok_or_else(unsigned)?, random(), random(), random());
        let token = |epoch: u64| {
            G1::generator().secret_power(&inverse(&self.d.add(&Secrets::from_public(&ring(), &epoch.into()))))
        };
        let tokens = Vec::from_iter((header.epoch..=header.last_epoch()).map(token));
        let commitments = Vec::from_iter(tokens.iter().map(|token| token.secret_power(&k_d)));
        if header.kind == Kind::Reup {
            return self.respond(header, &[tokens, commitments].concat(), bind, &[&k_d]);
        }
        let signature = signature.map(|point| point.secret_power(&l));
        let opening = commit([signature[1], signature[2]], [&k_d, &k_r]);
        self.respond(header, &[&signature[..], &tokens, &[opening], &commitments].concat(), bind, &[&k_d, &k_r])
    }
}

pub struct Client {
    path: PathBuf,
}

impl Client {
    /// Writes a new credential, which has no signature yet.
    pub fn create(path: &Path, key: PublicKey) -> Result<Self> {
        let credential = Credential { d: random(), r: random(), epoch: 0, reply: [0; REPLY_BYTES], key };
        credential.write(DraftFile::private(path)?)?;
        // An account gets one credential, so d must be on disk before M leaves.
        let client = Self::open(path)?;
        client.folder()?.sync_all().map_err(|error| client.failed(error))?;
        Ok(client)
    }

    pub fn open(path: &Path) -> Result<Self> {
        Credential::read(path)?;
        Ok(Self { path: path.canonicalize().map_err(|error| FileError::io(path.display(), error))? })
    }

    /// M = d·G + r·Z_1, with a proof that is good for this account only.
    pub fn registration(&self, account: &str) -> Result<Vec<u8>> {
        let (credential, k_d, k_r) = (Credential::read(&self.path)?, random(), random());
        let bases = [G1::generator(), credential.key.z_1()];
        let points = [commit(bases, [&credential.d, &credential.r]), commit(bases, [&k_d, &k_r])];
        credential.respond(Header::REGISTRATION, &points, account.as_bytes(), &[&k_d, &k_r])
    }

    /// Keeps the server's reply if it is a signature on the credential under the published key. A server could follow a
    /// client that took any other.
    pub fn finish(&self, reply: &[u8]) -> Result<()> {
        self.update(|credential| {
            credential.reply = reply.try_into().unwrap_or([0; REPLY_BYTES]);
            match credential.signature() {
                Some(signature) if signature[0] != G1::identity() && credential.key.signs(signature) => Ok(()),
                _ => Err(Error::Usage("the reply is not the service's signature on this credential".to_owned())),
            }
        })
    }

    /// A login for `span` epochs from this one.
    pub fn login(&self, epoch: u64, span: u8, bind: &[u8]) -> Result<Vec<u8>> {
        self.prove(Header { kind: Kind::Login, epoch, span }, bind)
    }

    /// A re-up over `span` epochs, of which this one is live.
    pub fn reup(&self, epoch: u64, span: u8, bind: &[u8]) -> Result<Vec<u8>> {
        self.prove(Header { kind: Kind::Reup, epoch, span }, bind)
    }

    fn prove(&self, header: Header, bind: &[u8]) -> Result<Vec<u8>> {
        if header.span <= u8::from(header.kind == Kind::Reup) || header.epoch >= EPOCHS {
            return Err(Error::Usage(
                "a login covers at least one epoch, a re-up two, and each is below 2^62".to_owned(),
            ));
        }
        self.update(|credential| {
            // A server that could ask for an old epoch again would recognise the token.
            let (seen, asked) = (std::mem::replace(&mut credential.epoch, header.epoch), header.epoch);
            if asked < seen {
                return Err(Error::Usage(format!(
                    "epoch {asked} goes backwards: this credential has seen epoch {seen}"
                )));
            }
            credential.prove(header, bind)
        })
    }

    fn failed(&self, error: std::io::Error) -> Error {
        FileError::io(self.path.display(), error).into()
    }

    fn folder(&self) -> Result<File> {
        File::open(self.path.with_file_name("")).map_err(|error| self.failed(error))
    }

    /// What `change` makes of the credential is on disk when this returns. Processes take turns.
    fn update<T>(&self, change: impl FnOnce(&mut Credential) -> Result<T>) -> Result<T> {
        let (folder, failed) = (self.folder()?, |error| self.failed(error));
        folder.lock().map_err(failed)?;
        let mut credential = Credential::read(&self.path)?;
        let before = (credential.epoch, credential.reply);
        let result = change(&mut credential)?;
        if before != (credential.epoch, credential.reply) {
            credential.write(DraftFile::replacing_private(&self.path)?)?;
            folder.sync_all().map_err(failed)?;
        }
        Ok(result)
    }
}
