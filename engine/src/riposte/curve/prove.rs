//! The client's side. [`super::verify`] has the claims.
//!
//! Every row and column does the same work: the ones that are simulated differ only by a factor of 0 or 1.

use num_bigint::BigUint;
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, Secrets};

use super::{SCALAR_BYTES, challenge, group, split_generators, statement_hashes};
use crate::job::Session;
use crate::riposte::client::Point;
use crate::riposte::{Epoch, Hash, unit};
use crate::{Result, secret_powers};

/// What the servers' keys sum to.
pub struct Witness {
    /// Unit vectors.
    pub row: Secrets,
    pub column: Secrets,
    /// b and s, for each row.
    pub bits: Secrets,
    pub seeds: Secrets,
    /// s*.
    pub seed: Secrets,
    /// m, once for each column.
    message: Vec<u8>,
    pub v: Vec<u8>,
}

impl Witness {
    pub fn message(&self) -> SecretBase<'_> {
        SecretBase::Rows(&self.message)
    }
}

pub struct Prover {
    epoch: Epoch,
    group: Group,
    ring: Ring,
    generators: Vec<u8>,
    /// i + 1 and its inverse, for each row; there are no more columns than rows.
    places: Secrets,
    inverses: Secrets,
}

impl Prover {
    pub fn new(epoch: &Epoch, generators: Vec<u8>) -> Self {
        let (group, numbers) = (group(), Vec::from_iter((1..=epoch.rows()).map(BigUint::from)));
        let ring = Ring::new(group.order());
        let places = Secrets::concat(numbers.iter().map(|number| Secrets::from_public(&ring, number)));
        let inverse =
            |number: &BigUint| Secrets::from_public(&ring, &number.modinv(group.order()).expect("q is prime"));
        let inverses = Secrets::concat(numbers.iter().map(inverse));
        Self { epoch: epoch.clone(), group, ring, generators, places, inverses }
    }

    pub fn powers(
        &self,
        session: &Session,
        factors: Option<&[u8]>,
        terms: &[(SecretBase, &Secrets)],
    ) -> Result<Vec<u8>> {
        Ok(secret_powers::powers(session, &self.group, factors, terms)?.reveal())
    }

    pub fn q(&self) -> SecretBase<'_> {
        SecretBase::Fixed(split_generators(&self.generators).1)
    }

    /// x·P + y·Q for each row.
    fn commit(&self, session: &Session, x: &[&Secrets], y: &[&Secrets]) -> Result<Vec<u8>> {
        let (p, [x, y]) =
            (split_generators(&self.generators).0, [x, y].map(|parts| Secrets::concat(parts.iter().copied())));
        self.powers(session, None, &[(SecretBase::Fixed(p), &x), (self.q(), &y)])
    }

    /// x[k]·P_k + y[k]·m.
    fn along_columns(&self, session: &Session, x: &Secrets, y: &Secrets, message: &[u8]) -> Result<Vec<u8>> {
        self.powers(
            session,
            None,
            &[(SecretBase::Rows(split_generators(&self.generators).2), x), (SecretBase::Rows(message), y)],
        )
    }

    /// The point's content is m, as a point of the curve.
    pub fn witness(&self, session: &Session, point: &Point, randomness: &mut Randomness) -> Result<Witness> {
        let (x, y) = (self.epoch.rows(), self.epoch.columns());
        let [row, column] =
            [unit(x, point.cell % x), unit(y, point.cell / x)].map(|e| Secrets::from_be_bytes(&self.ring, &e, 1));
        let (seed, message) = (Secrets::random_nonzero(&self.ring, 1, randomness), point.content.repeat(y));
        let v = self.along_columns(session, &seed.neg(), &column, &message)?;
        Ok(Witness { bits: row.clone(), seeds: row.mul(&seed), row, column, seed, message, v })
    }

    pub fn keys(
        &self,
        session: &Session,
        context: &Hash,
        witness: &Witness,
        randomness: &mut Randomness,
    ) -> Result<Vec<Vec<u8>>> {
        let (x, y, servers, q) = (self.epoch.rows(), self.epoch.columns(), self.epoch.servers, self.group.order());
        let mut random = |rows: usize| Secrets::random(&self.ring, rows, randomness);
        let mut split = |whole: &Secrets| {
            let mut parts = Vec::from_iter((1..servers).map(|_| random(x)));
            parts.push(parts.iter().fold(whole.clone(), |rest, part| rest.sub(part)));
            parts
        };
        let (bits, seeds) = (split(&witness.bits), split(&witness.seeds));
        let [betas, gammas] = [(); 2].map(|()| Vec::from_iter((0..servers).map(|_| random(x))));
        let [values, blinds] =
            [[&bits, &seeds], [&betas, &gammas]].map(|pair| Vec::from_iter(pair.into_iter().flatten()));
        let commitments = self.commit(session, &values, &blinds)?;
        let (d, zeta) = statement_hashes(context, &witness.v, &commitments, q);
        let zeta = Secrets::from_public(&self.ring, &zeta);
        let [beta, gamma] =
            [&betas, &gammas].map(|parts| parts[1..].iter().fold(parts[0].clone(), |sum, part| sum.add(part)));

        // The challenges that the simulated row and column will have. D[i] = (b + ζ·s)·P + (β + ζ·γ)·Q, so with
        // U = a·Q − c_i·(b + ζ·s)·P the row has the usual response. So has the column, with W = a·P_k + c'_k·m.
        let [row_challenge, column_challenge, a_sum] = [(); 3].map(|()| random(1));
        let [a_rows, a_columns, a_blinds] = [x, y, y].map(&mut random);
        let lie = witness.row.mul(&row_challenge).mul(&witness.bits.add(&witness.seeds.mul(&zeta))).neg();
        let zero = Secrets::zeros(&self.ring, 1);
        let mut announcements = self.commit(session, &[&zero, &lie, &a_columns], &[&a_sum, &a_rows, &a_blinds])?;
        announcements.extend(self.along_columns(
            session,
            &a_columns,
            &witness.column.mul(&column_challenge),
            &witness.message,
        )?);

        // The line through (0, c) and the chosen challenge: its slope, and its values.
        let c = Secrets::from_public(&self.ring, &challenge(&d, &announcements, q));
        let line = |chosen: &Secrets, place: &Secrets| {
            let slope = chosen.sub(&c).mul(&place.dot(&self.inverses.slice(0..place.rows())));
            (self.places.slice(0..place.rows()).mul(&slope).add(&c), slope)
        };
        let (c_rows, lambda) = line(&row_challenge, &witness.row);
        let (c_columns, mu) = line(&column_challenge, &witness.column);
        let z = a_sum.add(&c.mul(&beta.sum()));
        let z_rows = a_rows.add(&c_rows.mul(&beta.add(&gamma.mul(&zeta))));
        let (f, g) = (a_columns.add(&c_columns.mul(&witness.seed)), a_blinds.add(&c_columns.mul(&gamma.sum())));
        let responses = Secrets::concat([lambda, mu, z, z_rows, f, g]).to_be_bytes(SCALAR_BYTES);

        let key = |server: usize| {
            let openings =
                Secrets::concat([&bits, &seeds, &betas, &gammas].map(|parts| &parts[server])).to_be_bytes(SCALAR_BYTES);
            [&witness.v, &commitments, &announcements, responses.expose(), openings.expose()].concat()
        };
        Ok((0..servers).map(key).collect())
    }
}
