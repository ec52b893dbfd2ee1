//! The proof of decryption. Only the combination of a quorum's answers is proven, and no single party's.
//!
//! The list has first halves U and second halves V. Party l gives factors f_l, a commitment (y'_l, B'_l) and a reply
//! k_l. Over the quorum S, with c_l = lcm(1..k)² · ∏_(j ≠ l) j/(j − l), these combine to f = ∏ f_l^c_l, to y' and B'
//! likewise, and to k = Σ c_l·k_l:
//!
//! ```text
//! y'_c                            = g^k[c] · y_c^v                       for each position c of the key
//! (∏ f[j]_i^e_i)^v · B'[j]        = (∏ U[j]_i^e_i)^k[j mod key width]    for each column j
//! plaintext[j]_i                  = V[j]_i · f[j]_i                      for every entry
//! ```

use itertools::Itertools;
use num_bigint::{BigInt, BigUint, Sign};
use proofmill_formats::verificatum::{Shape, Tree, count_at, flags};
use proofmill_kernels::Group;
use rayon::prelude::*;

use super::checks::*;
use super::hashing::{Awaited, while_hashing};
use super::oracle::{Piece, Prg};
use super::setting::Key;
use super::{Court, numbered, party_item, plaintexts};
use crate::Result;
use crate::report::{CheckId, Findings, Item};
use crate::shuffle::Inputs;
use crate::sums::{self, Sum, Total};

const POLYNOMIAL_FILE: &str = "proofs/PolynomialInExponent.bt";
const QUORUM_FILE: &str = "proofs/CorrectIndices.bt";

/// One party's files.
struct Share<'f> {
    factors: Tree<'f>,
    commitment: Tree<'f>,
    /// y'_l, then B'_l.
    elements: Vec<Vec<u8>>,
    replies: Vec<BigUint>,
    /// Those elements are members, and the replies below q.
    is_canonical: bool,
}

/// Returns the quorum, if it could be told.
pub fn verify(court: &Court, key: &Key, list: &Tree, inputs: Inputs) -> Result<Option<Vec<usize>>> {
    let (setting, rows) = (court.setting, court.rows);
    let polynomial = read_polynomial(court, key)?;
    let quorum = read_quorum(court)?;
    let shares: Vec<Option<Share>> = (1..=setting.info.parties).map(|party| read_share(court, party)).try_collect()?;
    let shape = setting.widths.plaintext(Shape::Elements(rows));
    let plaintexts = court.open("Plaintexts.bt", &shape, &"plaintexts".into())?;
    let shares: Option<Vec<Share>> = shares.into_iter().collect();
    let (Some(polynomial), Some(quorum), Some(shares), Some(plaintexts), false) =
        (polynomial, &quorum, shares, plaintexts, matches!(inputs, Inputs::Tainted))
    else {
        return give_up(court).map(|()| quorum);
    };

    let bases = Piece::Columns(setting.widths.key(Shape::Element), key.bases.iter().map(Vec::as_slice).collect());
    let mut statement = vec![Piece::Node(2), Piece::Node(2), bases, Piece::File(list.file())];
    statement.extend([Piece::Node(2), Piece::File(polynomial.file()), Piece::Node(shares.len())]);
    statement.extend(shares.iter().map(|share| Piece::File(share.factors.file())));
    let commitments = shares.iter().map(|share| Piece::File(share.commitment.file()));
    let commitment = [Piece::Node(shares.len())].into_iter().chain(commitments).collect();
    let (totals, v) = while_hashing(&setting.oracle, (statement, commitment), |e, v| {
        Ok((sum_columns(court, (list, &inputs), &shares, quorum, e)?, v.wait()?.clone()))
    })?;
    let Some(totals) = totals.filter(|_| shares.iter().all(|share| share.is_canonical)) else {
        return give_up(court).map(|()| Some(quorum.clone()));
    };

    let coefficients = coefficients(quorum, shares.len(), setting.group.order());
    let item: Item = match quorum[..] {
        [only] => party_item(only),
        _ => format!("parties {}", quorum.iter().join(", ")).into(),
    };
    let used = Vec::from_iter(quorum.iter().map(|party| &shares[party - 1]));
    let mut findings = check_equations(court, key, (&used, &coefficients), (&totals, &v), &item);
    if !findings.all_passed() && quorum.len() > 1 {
        // Any of them may be the cheat.
        quorum.iter().for_each(|&party| findings.pass_if(FACTORS, false, || party_item(party)));
    }
    court.add(findings)?;
    let factors = Vec::from_iter(used.iter().map(|share| &share.factors));
    plaintexts::check(court, list, (&factors, coefficients), &plaintexts)?;
    Ok(Some(quorum.clone()))
}

pub fn give_up(court: &Court) -> Result<()> {
    court.find(|findings| {
        CheckId::all(SAME_KEY..=PLAINTEXTS).for_each(|check| findings.pass_if(check, false, || "decryption"))
    })
}

/// G has from 1 to t key elements, by row, and the first is y.
fn read_polynomial<'f>(court: &Court<'_, 'f>, key: &Key) -> Result<Option<Tree<'f>>> {
    let (setting, item) = (court.setting, "polynomial".into());
    let degree = count_at(court.directory.require(POLYNOMIAL_FILE)?, 0)?.unwrap_or(0).clamp(1, setting.info.threshold);
    let shape = Shape::Node(vec![setting.widths.key(Shape::Element); degree]);
    let Some(tree) = court.open(POLYNOMIAL_FILE, &shape, &item)? else { return Ok(None) };
    let elements = tree.values(0..degree * setting.widths.key_width)?;
    let are_members = elements.par_iter().all(|element| setting.group.contains(element));
    court.find(|findings| {
        findings.judge(MEMBERS, are_members, || (&item, "a coefficient is not in the group"));
        findings
            .judge(POLYNOMIAL, elements.starts_with(&key.values), || (&item, "it does not start with the public key"));
    })?;
    Ok(Some(tree))
}

/// The first t parties whose flag is set. Flag 0 stands for no party.
fn read_quorum(court: &Court) -> Result<Option<Vec<usize>>> {
    let (parties, threshold) = (court.setting.info.parties, court.setting.info.threshold);
    let quorum = flags(court.directory.require(QUORUM_FILE)?, parties + 1)?.and_then(|flags| {
        match Vec::from_iter((1..=parties).filter(|&party| flags[party]).take(threshold)) {
            quorum if quorum.len() == threshold => Ok(quorum),
            few => Err(format!("{} parties decrypted, and the threshold is {threshold}", few.len())),
        }
    });
    court.find(|findings| findings.flaw(QUORUM, quorum.clone().err(), || QUORUM_FILE))?;
    Ok(quorum.ok())
}

fn read_share<'f>(court: &Court<'_, 'f>, party: usize) -> Result<Option<Share<'f>>> {
    let (group, widths, item) = (&court.setting.group, court.setting.widths, party_item(party));
    let open = |name, shape| court.open(&numbered(name, party), &shape, &item);
    let factors = open("DecryptionFactors", widths.plaintext(Shape::Elements(court.rows)))?;
    let commitment =
        open("DecrFactCommitment", Shape::Node(vec![widths.key(Shape::Element), widths.plaintext(Shape::Element)]))?;
    let reply = open("DecrFactReply", widths.key(Shape::Scalar))?;
    let (Some(factors), Some(commitment), Some(reply)) = (factors, commitment, reply) else { return Ok(None) };

    let elements = commitment.values(0..widths.key_width + widths.columns())?;
    let replies = Vec::from_iter(reply.values(0..widths.key_width)?.iter().map(|bytes| BigUint::from_bytes_be(bytes)));
    let are_members = elements.par_iter().all(|element| group.contains(element));
    let in_range = replies.iter().all(|reply| reply < group.order());
    court.find(|findings| {
        findings.judge(MEMBERS, are_members, || (&item, "its commitment for the decryption is not in the group"));
        findings.judge(RANGE, in_range, || (&item, "its reply for the decryption is not below q"));
    })?;
    Ok(Some(Share { factors, commitment, elements, replies, is_canonical: are_members && in_range }))
}

/// The m totals under e of U, and then of each f_l of the quorum; or nothing if any list has an outsider.
fn sum_columns(
    court: &Court,
    (list, inputs): (&Tree, &Inputs),
    shares: &[Share],
    quorum: &[usize],
    e: &Awaited<Prg>,
) -> Result<Option<Vec<Total>>> {
    let (rows, m) = (court.rows, court.setting.widths.columns());
    let name = if let Inputs::Untested(name) = inputs { Some(name.clone()) } else { None };
    // Each column with whether it has exponents, and the name under which an outsider is reported.
    let mut columns = Vec::from_iter((0..m).map(|j| (list, j, true, name.clone())));
    columns.extend((m..2 * m).filter(|_| name.is_some()).map(|j| (list, j, false, name.clone())));
    for (share, party) in shares.iter().zip(1..) {
        columns.extend((0..m).map(|j| (&share.factors, j, quorum.contains(&party), Some(party_item(party)))));
    }
    let sums = Vec::from_iter(columns.iter().map(|&(tree, j, weighed, ref name)| Sum {
        rows,
        elements: Box::new(move |rows| Ok(tree.rows(j, rows)?)),
        exponents: weighed.then(|| Box::new(|rows| Ok(e.wait()?.draws(rows))) as _),
        are_members: name.is_none(),
        with_product: false,
    }));
    let mut passed = rows * sums.iter().filter(|sum| !sum.are_members).count();
    let scope = format!("{} decryption", court.scope());
    let totals = sums::totals(court.session, (&court.setting.group, &scope), &sums, |sum, row| {
        let (tree, j, _, name) = &columns[sum];
        let item = name.clone().unwrap_or("ciphertexts".into()).part(format_args!("row {row}"));
        let of = if std::ptr::eq(*tree, list) { "" } else { " of the decryption factors" };
        passed = passed.saturating_sub(1);
        court.find(|findings| findings.judge(MEMBERS, false, || (item, format!("column {j}{of} is not in the group"))))
    })?;
    court.find(|findings| findings.pass(MEMBERS, passed))?;
    let totals: Option<Vec<Total>> = totals.into_iter().collect();
    Ok(totals.map(|totals| {
        totals.into_iter().zip(&columns).filter(|(_, column)| column.2).map(|(total, _)| total).collect()
    }))
}

/// Each c_l, as the number nearest zero that it is congruent to. Nearly always that is small.
fn coefficients(quorum: &[usize], parties: usize, q: &BigUint) -> Vec<BigInt> {
    let lcm = (1..=parties as u64)
        .fold(1, |lcm: u64, k| lcm * (1..=k).find(|times| (lcm * times).is_multiple_of(k)).unwrap_or(k));
    let coefficient = |&l: &usize| {
        let others = || quorum.iter().filter(|&&j| j != l);
        let numerator = BigUint::from(lcm).pow(2) * others().copied().product::<BigUint>();
        let denominator: BigUint = others().map(|j| j.abs_diff(l)).product();
        let size = numerator * denominator.modinv(q).unwrap_or_default() % q;
        let size = if size > q >> 1 { BigInt::from(size) - BigInt::from(q.clone()) } else { size.into() };
        if others().filter(|&&j| j < l).count() % 2 == 1 { -size } else { size }
    };
    quorum.iter().map(coefficient).collect()
}

/// ∏ x_l^c_l.
fn combine<'a>(group: &Group, elements: impl IntoIterator<Item = &'a [u8]>, coefficients: &[BigInt]) -> Vec<u8> {
    elements.into_iter().zip_eq(coefficients).fold(group.identity(), |product, (x, c)| {
        let power = group.power(x, c.magnitude());
        group.multiply(&product, &if c.sign() == Sign::Minus { group.inverse(&power) } else { power })
    })
}

fn check_equations(
    court: &Court,
    key: &Key,
    (shares, coefficients): (&[&Share], &[BigInt]),
    (totals, v): (&[Total], &BigUint),
    item: &Item,
) -> Findings {
    let (group, positions, m) = (&court.setting.group, court.setting.widths.key_width, court.setting.widths.columns());
    let committed = |index: usize| combine(group, shares.iter().map(|share| &share.elements[index][..]), coefficients);
    let reply = |position: usize| {
        let terms = shares.iter().zip(coefficients).map(|(share, c)| match &share.replies[position] * c.magnitude() {
            term if c.sign() == Sign::Minus => group.negate(&term),
            term => term,
        });
        terms.sum::<BigUint>() % group.order()
    };
    let equation = |index: usize| {
        let mut findings = Findings::default();
        if let Some(j) = index.checked_sub(positions) {
            let f = combine(group, totals[m + j..].iter().step_by(m).map(|total| &total.power[..]), coefficients);
            let holds = group.multiply(&group.power(&f, v), &committed(index))
                == group.power(&totals[j].power, &reply(j % positions));
            findings
                .judge(FACTORS, holds, || (item, format!("the equation of the factors does not hold in column {j}")));
        } else {
            let right =
                group.multiply(&group.power(&group.generator(), &reply(index)), &group.power(&key.values[index], v));
            findings.judge(SAME_KEY, committed(index) == right, || {
                (item, format!("the equation of the key does not hold in position {index}"))
            });
        }
        findings
    };
    (0..positions + m).into_par_iter().map(equation).reduce(Findings::default, Findings::merge)
}
