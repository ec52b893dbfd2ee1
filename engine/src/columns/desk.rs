//! The kernels and a caller's own equations, for the service.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, FixedSizeBinaryArray, RecordBatch};
use arrow_schema::SchemaRef;
use itertools::Itertools;
use proofmill_kernels::Group;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::{Value, json};

use super::{ByteOrder, Input, Relation, Workbench};
use crate::groups::GroupChoice;
use crate::job::pieces::Piecework;
use crate::job::{Session, Worker};
use crate::service::rows::{self, Answer, Packed};
use crate::service::{Desk, MAX_NAME_BYTES, arguments, check_name, no_such_action};
use crate::{Error, Result};

const MAX_RELATIONS: usize = 64;
const MAX_RELATION_BYTES: usize = 64 << 10;
const MAX_COLUMNS: usize = 256;
/// Of a request's rows together: see [`Relation::row_steps`]. A larger batch is halved until its requests fit.
const MAX_STEPS: usize = 1 << 22;
/// Of elements, and of the memory that judging equations takes.
const PIECE_BYTES: usize = 4 << 20;
const EQUATION_PIECE_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    group: GroupChoice,
    #[serde(default)]
    byte_order: ByteOrder,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Definition {
    name: String,
    columns: Vec<String>,
    relation: Value,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Kernel {
    Contains,
    FixedPower,
    Power,
    MultiPower,
    /// With a [`Relation`] as JSON.
    Check(String),
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    group: Group,
    byte_order: ByteOrder,
    kernel: Kernel,
}

fn relation(json: &str) -> Result<Relation> {
    serde_json::from_str(json).map_err(|error| Error::Usage(format!("bad relation: {error}")))
}

/// A few bytes of a row can ask for any amount of work, so the limits on a request's size do not bound it.
fn check_cost(relation: &Relation, rows: &RecordBatch) -> Result<()> {
    let count = rows.num_rows();
    let mean_bytes = |column| {
        let offsets = rows.column(column).as_binary::<i32>().value_offsets();
        (offsets[count] - offsets[0]) as usize / count.max(1)
    };
    match relation.row_steps(mean_bytes) {
        steps if steps.saturating_mul(count) <= MAX_STEPS => Ok(()),
        steps => Err(Error::Usage(format!(
            "a request has at most {MAX_STEPS} steps of work, and each of these {count} rows takes {steps}: send fewer"
        ))),
    }
}

impl Piecework for Call {
    const NAME: &'static str = "running a kernel";
    const SECRET: bool = false;

    type Piece = Vec<Packed>;
    type Done = Vec<Answer>;

    fn work(&self, piece: Vec<Packed>, worker: &Worker) -> Result<Vec<Answer>> {
        let bench = Workbench::lent(&self.group, self.byte_order, worker);
        let inputs = Vec::from_iter(piece.into_iter().map(Packed::unpack));
        let (first, verdict) = (&inputs[0], |flaw: Option<String>| flaw.map_or(Ok(ByteBuf::new()), Err));
        match &self.kernel {
            Kernel::Contains => {
                let flaw = |row| first.blame(&first.element_flaw(row, self.group.element_bytes()));
                let members = bench.contains(first)?;
                Ok((0..first.rows()).map(|row| verdict((!members.value(row)).then(|| flaw(row)))).collect())
            }
            Kernel::FixedPower => bench.each_power(None, first),
            Kernel::Power => bench.each_power(Some(first), &inputs[1]),
            Kernel::MultiPower => {
                let rows = first.values()?.flatten().zip(inputs[1].values()?.flatten());
                rows.map(|(elements, scalars)| bench.sum_of_row(elements, scalars)).collect()
            }
            Kernel::Check(json) => {
                Ok(bench.judge(&relation(json)?, &inputs, 0..first.rows(), worker)?.into_iter().map(verdict).collect())
            }
        }
    }
}

impl Workbench<'_> {
    /// ∏ x_i^s_i, for elements and scalars that each stand one after another.
    fn sum_of_row(&self, elements: &[u8], scalars: &[u8]) -> Result<Answer> {
        let (width, scalar_width) = (self.group.element_bytes(), self.group.order().bits().div_ceil(8) as usize);
        let terms = elements.len() / width;
        if elements.len() != terms * width || scalars.len() != terms * scalar_width {
            return Ok(Err(format!("each term has an element of {width} bytes and a scalar of {scalar_width}")));
        }
        let input = |name, bytes: &[u8], width: usize| {
            Input::of(name, Arc::new(FixedSizeBinaryArray::new(width as i32, bytes.into(), None)))
        };
        let bases = self.validate(&input("elements", elements, width));
        match bases.and_then(|bases| self.multi_power(&bases, &input("scalars", scalars, scalar_width))) {
            Err(Error::Column(flaw)) => Ok(Err(flaw)),
            sum => Ok(Ok(sum?.into())),
        }
    }
}

pub struct KernelDesk {
    group: Group,
    byte_order: ByteOrder,
    /// Each operation's kernel and columns.
    operations: BTreeMap<String, (Kernel, Vec<String>)>,
}

impl KernelDesk {
    pub fn new(settings: &Settings, session: &Session) -> Result<Self> {
        let operations = [
            ("contains", Kernel::Contains, &["element"][..]),
            ("fixed-power", Kernel::FixedPower, &["scalar"]),
            ("power", Kernel::Power, &["element", "scalar"]),
            ("multi-power", Kernel::MultiPower, &["elements", "scalars"]),
        ];
        let operations = operations.map(|(name, kernel, columns)| {
            (name.to_owned(), (kernel, columns.iter().map(|&column| column.to_owned()).collect()))
        });
        let group = super::strong(&settings.group, session.options())?;
        Ok(Self { group, byte_order: settings.byte_order, operations: operations.into() })
    }

    /// A name keeps its meaning, because other callers may be relying on it.
    fn define(&mut self, Definition { name, columns, relation: json }: Definition) -> Result<()> {
        let (json, refuse) = (json.to_string(), |cause: String| Err(Error::Usage(cause)));
        let is_name = |name: &String| (1..=MAX_NAME_BYTES).contains(&name.len());
        check_name(&name)?;
        if columns.len() > MAX_COLUMNS || !columns.iter().all(is_name) || !columns.iter().all_unique() {
            return refuse(format!(
                "there are at most {MAX_COLUMNS} columns, with distinct names of {MAX_NAME_BYTES} bytes"
            ));
        } else if json.len() > MAX_RELATION_BYTES {
            return refuse(format!("a relation has at most {MAX_RELATION_BYTES} bytes"));
        }
        let inputs = columns.iter().map(|name| Input::of(name, Arc::new(BinaryArray::new_null(0)))).collect_vec();
        relation(&json)?.admit(&self.group, &inputs)?;
        let defined = self.operations.values().filter(|(kernel, _)| matches!(kernel, Kernel::Check(_))).count();
        let operation = (Kernel::Check(json), columns);
        match self.operations.get(&name) {
            Some(known) if *known != operation => refuse(format!("the operation {name} exists, with another meaning")),
            None if defined == MAX_RELATIONS => refuse(format!("a desk keeps at most {MAX_RELATIONS} relations")),
            _ => {
                self.operations.insert(name, operation);
                Ok(())
            }
        }
    }
}

impl Desk for KernelDesk {
    fn schema(&self, operation: &str) -> Option<SchemaRef> {
        self.operations.get(operation).map(|(_, columns)| rows::binary_schema(columns))
    }

    fn answer(&mut self, session: &Session, operation: &str, rows: &RecordBatch) -> Result<RecordBatch> {
        let (kernel, width) = (self.operations[operation].0.clone(), self.group.element_bytes());
        let (sizes, results): (_, &[&str]) = match &kernel {
            Kernel::Check(json) => {
                let relation = relation(json)?;
                check_cost(&relation, rows)?;
                ((relation.row_bytes(width), EQUATION_PIECE_BYTES), &[])
            }
            Kernel::Contains => ((width, PIECE_BYTES), &[]),
            _ => ((width, PIECE_BYTES), &["result"]),
        };
        let call = Call { group: self.group.clone(), byte_order: self.byte_order, kernel };
        Ok(rows::to_arrow(&rows::answer_in_pieces(session, call, rows, sizes)?, results))
    }

    fn act(&mut self, _: &Session, action: &str, given: Value) -> Result<Value> {
        match action {
            "group" => {
                let facts = [self.group.order().to_bytes_be(), self.group.generator(), self.group.identity()];
                let [order, generator, identity] = facts.map(const_hex::encode);
                Ok(json!({"order": order, "generator": generator, "identity": identity}))
            }
            "define" => self.define(arguments(given)?).map(|()| json!({})),
            _ => Err(no_such_action(action, "group and define")),
        }
    }
}
