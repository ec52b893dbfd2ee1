//! Making a ballot. An honest one is made in constant time.

use num_bigint::BigUint;
use num_traits::Zero;
use proofmill_formats::everlasting::{Ballot, Field};
use proofmill_kernels::matrix::Matrix;
use proofmill_kernels::secret::{Randomness, Ring, SecretBase, SecretBytes, Secrets};
use proofmill_kernels::{Exponents, Kernels, Row};

use super::election::{Challenges, Election};
use super::fold;
use crate::job::Device;
use crate::{Error, Result};

/// The blinding values modulo p of an unblinded ballot. Short ones cost the prover less, and a batch the same.
const SHORT_BITS: usize = 128;

#[derive(Clone, Copy)]
pub enum Manner<'a> {
    /// With the roll's coefficients, on the processor.
    Honest(&'a Matrix),
    /// For test data only. Every ā_j is zero, so every ã_j is too and there is no O(M) step. The ballot is valid and takes
    /// the verifier's full work, but ā'_0 = x·u shows its voter. Powers take variable time.
    Unblinded,
}

pub struct Prover<'a> {
    pub election: &'a Election,
    pub device: &'a Device,
    pub manner: Manner<'a>,
}

/// factor_i·Π base^exponent_i, in variable time.
pub fn public_powers(kernels: &Kernels, factors: Option<&[u8]>, terms: &[(&[u8], &Secrets)]) -> Result<Vec<u8>> {
    let mut columns =
        Vec::from_iter(factors.map(|factors| kernels.decode(factors)).transpose()?.map(|(column, _)| column));
    for (base, exponents) in terms {
        let exponents = Exponents::of(kernels.group().order().bits() as usize, &exponents.reveal());
        columns.push(kernels.fixed_powers(base, &exponents)?);
    }
    let factors = (0..columns[0].rows()).map(|row| (0..columns.len()).map(move |column| Row::new(column, row)));
    Ok(kernels.encode(&kernels.products(&Vec::from_iter(&columns), &factors.collect())?)?)
}

fn row(column: &Secrets, index: usize) -> Secrets {
    column.slice(index..index + 1)
}

impl Prover<'_> {
    fn powers(&self, kernels: &Kernels, factors: Option<&[u8]>, terms: &[(&[u8], &Secrets)]) -> Result<SecretBytes> {
        if let Manner::Unblinded = self.manner {
            return Ok(public_powers(kernels, factors, terms)?.into());
        }
        let terms = Vec::from_iter(terms.iter().map(|&(base, exponents)| (SecretBase::Fixed(base), exponents)));
        Ok(kernels.secret_powers(factors, &terms)?)
    }

    fn blind(&self, ring: &Ring, rows: usize, randomness: &mut Randomness) -> Secrets {
        match self.manner {
            Manner::Honest(_) => Secrets::random(ring, rows, randomness),
            Manner::Unblinded => Secrets::random_bits(ring, rows, SHORT_BITS, randomness),
        }
    }

    /// The ballot's file. `credential` is α and each β, and `choice` is an option's index.
    pub fn cast(&self, credential: &Secrets, choice: u32, randomness: &mut Randomness) -> Result<Vec<u8>> {
        let (election, parameters, shape) = (self.election, self.election.parameters(), self.election.shape());
        let (zp, zq, level) = (&parameters.zp, &parameters.zq, shape.level);
        let (n, rounds, generators, width) = (shape.variables, level.rounds(), shape.exponents, level.p_bytes());
        let (gp, gq) = (self.device.kernels(&parameters.gp.signed())?, self.device.kernels(&parameters.gq)?);
        // Given a column for each h_i: Π_(i ≥ 1) h_i^e_i, then that times h_0^e_0.
        let representation = |exponents: &[Secrets]| {
            self.powers(&gq, None, &Vec::from_iter((1..generators).map(|i| (parameters.h(i), &exponents[i]))))
        };
        let blinded = |value: &SecretBytes, exponents: &[Secrets]| -> Result<Vec<u8>> {
            Ok(self.powers(&gq, Some(value.expose()), &[(parameters.h(0), &exponents[0])])?.reveal())
        };
        let in_zp = |elements: &SecretBytes| Secrets::from_be_bytes(zp, elements.expose(), width);
        let columns = |all: &Secrets| Vec::from_iter((0..generators).map(|i| row(all, i)));

        // The statement. The witness is (s, α, β_1, ...), and then a ciphertext's randomness.
        let fresh = Secrets::random(zq, 2, randomness);
        let witness = Secrets::concat([&row(&fresh, 0), credential, &row(&fresh, 1)]);
        let (mut ballot, key) = (Ballot::new(level), election.manifest.key());
        ballot.push(Field::Choice, &if key.is_none() { choice.to_be_bytes().to_vec() } else { Vec::new() });
        let encrypt = |key: &Vec<u8>| {
            let (vote, nonce) = (Secrets::from_be_bytes(zq, &choice.to_be_bytes(), 4), row(&fresh, 1));
            let (of_h, of_key) = (Secrets::concat([&nonce, &vote]), Secrets::concat([&Secrets::zeros(zq, 1), &nonce]));
            self.powers(&gq, None, &[(parameters.h(0), &of_h), (key, &of_key)]).map(SecretBytes::reveal)
        };
        ballot.push(Field::Ciphertext, &key.as_ref().map(encrypt).transpose()?.unwrap_or_default());
        let public_credential = representation(&columns(&witness))?;
        ballot.push(Field::D, &blinded(&public_credential, &columns(&witness))?);
        let of_beta = |all: &Secrets| self.powers(&gq, None, &[(&election.base, &row(all, election.beta()))]);
        ballot.push(Field::UHat, of_beta(&witness)?.expose());

        // The commitments of π1, with u_j = u^(2^j), and of π2.
        let u = Secrets::concat(std::iter::successors(Some(in_zp(&public_credential)), |u| Some(u.mul(u))).take(n));
        let (a_bar, a_tilde) = match self.manner {
            Manner::Honest(matrix) => {
                let a_bar = Secrets::random(zp, n, randomness);
                let a_tilde = fold::coefficients(matrix, &u, &a_bar)?;
                if !row(&a_tilde, n).reveal()[0].is_zero() {
                    return Err(Error::Usage("the credential is not on this election's roll".to_owned()));
                }
                (a_bar, a_tilde.slice(0..n))
            }
            Manner::Unblinded => (Secrets::zeros(zp, n), Secrets::zeros(zp, n)),
        };
        let round_blinds = Vec::from_iter((0..generators).map(|_| Secrets::random(zq, rounds, randomness)));
        let round_u = representation(&round_blinds)?;
        let [r, r_bar, r_tilde, r_hat, u_blind, r_blind, rho] =
            [n + 1, n, n, n, 1, 1, rounds].map(|rows| self.blind(zp, rows, randomness));
        let openings = [
            (Field::C, &u, &r),
            (Field::CBar, &a_bar, &r_bar),
            (Field::CTilde, &a_tilde, &r_tilde),
            (Field::CHat, &u.mul(&a_bar), &r_hat),
            (Field::CPrime, &u_blind, &r_blind),
            (Field::RoundC, &in_zp(&round_u), &rho),
        ];
        let values = Secrets::concat(openings.map(|(field, values, _)| values.slice(0..field.count(shape))));
        let blinds = Secrets::concat(openings.map(|(field, _, blinds)| blinds.slice(0..field.count(shape))));
        let commitments =
            self.powers(&gp, None, &[(&parameters.squares[0], &blinds), (&parameters.squares[1], &values)])?;
        let mut commitments = &parameters.gp.drop_signs(commitments.reveal())[..];
        for (field, ..) in openings {
            let length = field.count(shape) * field.kind().bytes(level);
            ballot.push(field, commitments.split_off(..length).expect("each has its rows"));
        }
        ballot.push(Field::RoundD, &blinded(&round_u, &round_blinds)?);

        // Those of π3, and of the ciphertext's proof.
        let k = Secrets::random(zq, generators + 1, randomness);
        let mut t = [blinded(&representation(&columns(&k))?, &columns(&k))?, of_beta(&k)?.reveal()].concat();
        if shape.encrypted {
            t.extend(self.powers(&gq, None, &[(parameters.h(0), &row(&k, generators))])?.reveal());
        }
        ballot.push(Field::T, &t);

        let Challenges { x, y, w, .. } = election.challenges(&ballot);
        let mut respond = |field: Field, response: &Secrets| {
            ballot.push(field, response.slice(0..field.count(shape)).to_be_bytes(field.kind().bytes(level)).expose());
        };
        let bits = Vec::from_iter((0..rounds as u64).map(|j| u8::from(y.bit(j))));
        let public = |ring, number: &BigUint| Secrets::from_public(ring, number);
        let (x, y, w, r_0) = (public(zp, &x), public(zp, &y), public(zq, &w), row(&r, 0));
        let a_prime = a_bar.add(&u.mul(&x));
        respond(Field::ABar, &a_prime);
        respond(Field::RBar, &r_bar.add(&r.slice(0..n).mul(&x)));
        respond(Field::RHat, &r_hat.add(&r.slice(1..n + 1).mul(&x)).sub(&a_prime.mul(&r.slice(0..n))));
        respond(Field::RTilde, &(0..n).rev().fold(Secrets::zeros(zp, 1), |sum, j| sum.mul(&x).add(&row(&r_tilde, j))));
        respond(Field::UPrime, &u_blind.sub(&y.mul(&row(&u, 0))));
        respond(Field::RPrime, &r_blind.sub(&y.mul(&r_0)));
        let opened = Secrets::from_be_bytes(zq, &bits, 1);
        let exponents = Vec::from_iter(round_blinds.iter().zip(columns(&witness)).map(|(e, x)| e.sub(&opened.mul(&x))));
        respond(Field::RoundExponents, &Secrets::concat(&exponents));
        let u_prime = in_zp(&representation(&exponents)?);
        respond(Field::RoundRho, &rho.sub(&Secrets::from_be_bytes(zp, &bits, 1).mul(&u_prime).mul(&r_0)));
        respond(Field::Z, &k.add(&witness.mul(&w)));
        Ok(ballot.into_bytes())
    }
}
