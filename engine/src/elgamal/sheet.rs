//! Statements that are made between stages and judged by the executor: those about keys, tallies and decryptions.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use num_bigint::BigUint;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::job::pieces::{self, Cut, InPieces, Piecework};
use crate::job::{Decoder, Session, Task, Worker};
use crate::statement::{Base, Member, Statement};
use crate::{Error, Result};

pub const STAGE: Decoder = Task::decoder::<InPieces<Judging>>;

/// The bytes of elements on a sheet. Each of them may get a comb.
pub const SHEET_BYTES: usize = 256 << 10;

/// An element on a [`Sheet`].
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Slot(Option<usize>);

/// Its left side, if that is stated, and its terms.
type Equation = (Option<Slot>, Vec<(Slot, BigUint)>);

pub const GENERATOR: Slot = Slot(None);

#[derive(Default, Serialize, Deserialize)]
pub struct Sheet {
    elements: Vec<ByteBuf>,
    equations: Vec<Equation>,
}

/// What became of a sheet's elements and equations.
#[derive(Serialize, Deserialize)]
pub struct Rulings {
    members: Vec<bool>,
    equations: Vec<(Option<bool>, Option<ByteBuf>)>,
}

impl Sheet {
    pub fn element(&mut self, element: &[u8]) -> Slot {
        self.elements.push(element.to_vec().into());
        Slot(Some(self.elements.len() - 1))
    }

    /// [`Statement::equation`]. Returns the equation's index.
    pub fn equation(&mut self, left: Option<Slot>, terms: impl IntoIterator<Item = (Slot, BigUint)>) -> usize {
        self.equations.push((left, terms.into_iter().collect()));
        self.equations.len() - 1
    }

    /// `scope` tells this call from the job's others, so that each keeps its own shards in a checkpoint.
    pub fn judge(self, session: &Session, (group, scope): (&Group, &str)) -> Result<Rulings> {
        let (mut sheet, mut rulings) = (Some(self), None);
        let make = |_| Ok((sheet.take().unwrap_or_default(), ()));
        judge(session, (group, scope), (1, SHEET_BYTES), make, |(), ruled| {
            rulings = Some(ruled);
            Ok(())
        })?;
        rulings.ok_or_else(|| Error::Internal("a sheet was not judged".to_owned()))
    }
}

impl Rulings {
    pub fn is_member(&self, slot: Slot) -> bool {
        slot.0.is_none_or(|index| self.members[index])
    }

    /// Whether an equation is true, or nothing if one of its elements is not a member.
    pub fn holds(&self, equation: usize) -> Option<bool> {
        self.equations[equation].0
    }

    /// The left side of an equation that had none, or nothing if a base is not a member.
    pub fn solution(&self, equation: usize) -> Option<&[u8]> {
        self.equations[equation].1.as_ref().map(|solution| &solution[..])
    }
}

/// Judges `rows` rows with about `row_bytes` of elements each. `make` writes a range of them on a sheet, and gives a
/// memo, which `take` gets with the rulings.
pub fn judge<Memo: Send>(
    session: &Session,
    (group, scope): (&Group, &str),
    (rows, row_bytes): (usize, usize),
    mut make: impl FnMut(Range<usize>) -> Result<(Sheet, Memo)> + Send,
    mut take: impl FnMut(Memo, Rulings) -> Result<()> + Send,
) -> Result<()> {
    let memos = Mutex::new(HashMap::new());
    let memos = || memos.lock().expect("nothing panics under the lock");
    let mut piece = |rows: Range<usize>| {
        let (sheet, memo) = make(rows.clone())?;
        memos().insert(rows.start, memo);
        Ok(sheet)
    };
    let mut merge = |rows: Range<usize>, rulings| {
        let memo = memos().remove(&rows.start);
        take(memo.ok_or_else(|| Error::Internal("a sheet came back twice".to_owned()))?, rulings)
    };
    let work = Judging { group: group.clone(), scope: scope.to_owned() };
    run(session, work, Cut { rows, row_bytes, piece_bytes: SHEET_BYTES }, &mut piece, &mut merge)
}

/// Apart, so that it is compiled once.
fn run(
    session: &Session,
    work: Judging,
    cut: Cut,
    piece: &mut (dyn FnMut(Range<usize>) -> Result<Sheet> + Send),
    merge: &mut (dyn FnMut(Range<usize>, Rulings) -> Result<()> + Send),
) -> Result<()> {
    pieces::run(session, work, cut, piece, merge)
}

/// The group has prime order.
#[derive(Serialize, Deserialize)]
pub struct Judging {
    group: Group,
    scope: String,
}

impl Piecework for Judging {
    const NAME: &'static str = "checking keys and tallies";
    const SECRET: bool = false;
    type Piece = Sheet;
    type Done = Rulings;

    fn work(&self, sheet: Sheet, worker: &Worker) -> Result<Rulings> {
        let mut statement = Statement::new(&self.group, true);
        let g = statement.fixed(&Member::generator(&self.group));
        let rows = Vec::from_iter(sheet.elements.iter().map(|element| statement.element(element)));
        let row = |slot: Slot| slot.0.map(|index| rows[index]);
        let state = |(left, terms): Equation| {
            let left = left.map(|slot| row(slot).expect("the generator is no left side"));
            let terms = terms.into_iter().map(|(slot, exponent)| (row(slot).map_or(g, Base::Row), exponent));
            (statement.equation(left, terms), left.is_none())
        };
        let equations = Vec::from_iter(sheet.equations.into_iter().map(state));
        let outcome = worker.judge(&statement)?;
        let ruling = |(equation, solved)| {
            let solution = outcome.left(equation).filter(|_| solved);
            (outcome.holds_among_members(equation), solution.map(|solution| solution.to_vec().into()))
        };
        let members = rows.iter().map(|&row| outcome.is_member(row)).collect();
        Ok(Rulings { members, equations: equations.into_iter().map(ruling).collect() })
    }
}
