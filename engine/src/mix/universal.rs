//! Universal re-encryption, of Golle, Jakobsson, Juels and Syverson. An item carries (a_0, b_0), an encryption of the
//! identity, with which a router re-encrypts it whatever its key is.

use std::sync::Arc;

use proofmill_formats::mix::{Column, Party};
use proofmill_kernels::Group;
use proofmill_kernels::secret::{Permutation, Randomness, Ring, SecretBase, Secrets};

use super::checks::{TRIVIAL, UNIQUE};
use super::decryption::strip;
use super::examiner::Examiner;
use super::rules::Rules;
use super::state::State;
use crate::Result;
use crate::job::Session;
use crate::secret_powers::powers;
use crate::sums::{self, Sum};

/// A router's step: (a_0^u, b_0^u) and each (a_l·a_0^t_l, b_l·b_0^t_l), in a secret order.
///
/// u is not zero, and is independent of each t_l. With t_l = u, the output's a_l / a_0 would be the input's a_l.
pub fn mix(
    group: &Group,
    list: &[Column],
    randomness: &mut Randomness,
    session: &Session,
) -> Result<Vec<Column<'static>>> {
    let (ring, rows, pairs, width) = (Ring::new(group.order()), list[0].rows(), list.len() / 2, group.element_bytes());
    let exponents = Vec::from_iter((0..pairs).map(|_| Secrets::random_nonzero(&ring, rows, randomness)));
    let (permutation, mut output) = (Permutation::random(rows, randomness), Vec::new());
    for half in list.chunks(pairs) {
        let base = half[0].read_all()?;
        for (l, exponents) in exponents.iter().enumerate() {
            let factors = (l > 0).then(|| half[l].read_all()).transpose()?;
            let mut column = powers(session, group, factors.as_deref(), &[(SecretBase::Rows(&base), exponents)])?;
            permutation.apply(column.expose_mut(), width);
            output.push(Column::new(width, column.reveal()));
        }
    }
    Ok(output)
}

/// All that can be checked of a router's output without a proof. With the identity as a_0 or b_0, a half of the item
/// would pass every later router unchanged.
pub fn check(rules: &Rules, router: Party, output: &State, examiner: &mut Examiner) -> Result<()> {
    let (group, list, layout, rows) = (rules.group(), &output.list, rules.list_layout(0), output.faults.len());
    let sum = |index: usize| {
        let elements = Box::new(move |rows| Ok(list[index].read(rows)?));
        Sum { rows, elements, exponents: None, are_members: false, with_product: false }
    };
    let (all, mut members) = (Vec::from_iter((0..list.len()).map(sum)), rows * list.len());
    sums::totals(examiner.session, (group, &router.to_string()), &all, |column, row| {
        members -= 1;
        examiner.outsider(router, row, &layout[column].0)
    })?;
    examiner.members(members)?;

    let (identity, mut is_trivial) = (group.identity(), vec![false; rows]);
    for column in list.iter().step_by(rules.pairs()) {
        column.scan(|start, values| {
            let rows = is_trivial[start..].iter_mut().zip(values.chunks(identity.len()));
            rows.for_each(|(is_trivial, value)| *is_trivial |= value == identity);
        })?;
    }
    let is_repeated = output.faults.iter().map(Option::is_some).collect();
    let rulings =
        [(TRIVIAL, is_trivial, "a0 or b0 is the identity"), (UNIQUE, is_repeated, "it repeats an earlier row")];
    for (check, is_bad, reason) in rulings {
        let bad = Vec::from_iter((0..rows).filter(|&row| is_bad[row]));
        examiner.audit.with(|findings| findings.pass(check, rows - bad.len()))?;
        bad.into_iter().try_for_each(|row| examiner.fault(check, router, row, reason))?;
    }
    Ok(())
}

/// The plaintexts b_l / a_l^d of the items with b_0 = a_0^d, which are the ones for this key.
pub fn receive(group: &Group, list: &[Column], d: &Secrets, session: &Session) -> Result<Vec<Column<'static>>> {
    let ((a, b), width) = (list.split_at(list.len() / 2), group.element_bytes());
    let expected = powers(session, group, None, &[(SecretBase::Rows(&a[0].read_all()?), d)])?;
    let stated = b[0].read_all()?;
    let rows = (0..).zip(expected.expose().chunks(width).zip(stated.chunks(width)));
    let is_equal = |x, y| aws_lc_rs::constant_time::verify_slices_are_equal(x, y).is_ok();
    let ours: Arc<[u32]> = rows.filter(|&(_, (x, y))| is_equal(x, y)).map(|(row, _)| row).collect();
    let open = |(a, b): (&Column, &Column)| strip(group, &a.keeping(&ours), &b.keeping(&ours), d, session);
    a.iter().zip(b).skip(1).map(open).collect()
}
