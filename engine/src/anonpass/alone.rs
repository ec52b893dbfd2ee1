//! One message at a time, with blst. Every refusal that needs arithmetic is decided here.

use proofmill_kernels::pairing::{G1, Gt};
use proofmill_kernels::secret_numbers;

use super::message::{Base, Claim, Equation};
use super::{PublicKey, Refusal};
use crate::Result;
use crate::statement::Method;

/// Unless the method is exact, the signature's three equations share one product of pairings, under fresh weights. No
/// weights make a right signature fail.
pub fn refusal(key: &PublicKey, claim: &Claim, method: Method) -> Result<Option<Refusal>> {
    let points: Option<Vec<G1>> = claim.message.points.iter().map(|point| G1::decode(point)).collect();
    let Some(points) = points else { return Ok(Some(Refusal::Group)) };
    let base = |base| match base {
        Base::Point(index) => points[index],
        Base::Generator => G1::generator(),
        Base::Key => key.z_1(),
    };
    let holds = |equation: Equation| {
        points[equation.commitment]
            == equation.terms().fold(G1::identity(), |sum, (x, s)| sum * base(x).power(&s.into()))
    };
    if !claim.equations().all(holds) {
        return Ok(Some(Refusal::Proof));
    }
    let is_signed = match (claim.is_login().then(|| std::array::from_fn(|index| points[index])), method) {
        (None, _) => true,
        (Some(signature), Method::Exact) => key.signs(signature),
        (Some(signature), Method::Batched) => key.residue(signature, two_weights()?) == Gt::identity(),
    };
    Ok((!is_signed).then_some(Refusal::Signature))
}

pub fn two_weights() -> Result<[u128; 2]> {
    let weights = secret_numbers(2)?;
    Ok([weights[0], weights[1]])
}
