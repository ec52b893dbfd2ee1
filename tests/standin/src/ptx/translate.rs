//! Turns parsed statements into steps that can run.

use std::collections::HashMap;

use super::Kernel;
use super::instructions::{self, Action, Operands};
use super::parse::{Entry, Instruction, Operand, Statement};
use super::warp::{FIRST_SPECIAL, SPECIAL, Slot, Warp};
use crate::Fault;

const MAX_BLOCK_THREADS: u32 = 1024;

pub struct Step {
    pub effect: Effect,
    /// A predicate, and the value at which the step runs.
    pub guard: Option<(Slot, bool)>,
    /// For a `.sync` instruction, the mask of the lanes that must all have reached it.
    pub members: Option<Slot>,
    pub multiplies: bool,
    pub text: Box<str>,
}

pub enum Effect {
    Act(Action),
    Branch(usize),
    Barrier,
    Exit,
}

pub fn kernel(name: &str, entry: Entry, constants: &[u8]) -> Result<Kernel, Fault> {
    let (mut labels, mut code) = (HashMap::new(), Vec::new());
    for statement in entry.statements {
        match statement {
            Statement::Label(label) => _ = labels.insert(label, code.len()),
            Statement::Instruction(instruction) => {
                let since_label = labels.values().copied().max().unwrap_or(0);
                let fused = fuse(&mut code, since_label, instruction);
                code.push(fused);
            }
        }
    }

    check_carries(&code)?;
    let mut slots = Slots::new(&code, &labels);
    let mut step = |(index, instruction): (usize, &Instruction)| {
        let step = step(instruction, &labels, &mut slots);
        slots.release(instruction, index);
        step.ok_or_else(|| format!("unknown instruction: {}", instruction.text))
    };
    Ok(Kernel {
        name: name.to_owned(),
        max_threads: entry.max_threads.unwrap_or(MAX_BLOCK_THREADS),
        resident_blocks: entry.resident_blocks.unwrap_or(1),
        parameters: entry.parameters,
        shared_bytes: entry.shared_bytes,
        constants: constants.to_vec(),
        steps: code.iter().enumerate().map(&mut step).collect::<Result<_, _>>()?,
        registers: slots.warp,
    })
}

fn step(instruction: &Instruction, labels: &HashMap<String, usize>, slots: &mut Slots) -> Option<Step> {
    let Instruction { text, guard, opcode, outputs, inputs } = instruction;
    let parts: Vec<&str> = opcode.split('.').collect();
    let mut members = None;
    let effect = match (&parts[..], &inputs[..]) {
        (["bra"] | ["bra", "uni"], [Operand::Name(label)]) => Effect::Branch(*labels.get(label)?),
        (["bar" | "barrier", "sync"], [Operand::Number(0)]) => Effect::Barrier,
        (["ret" | "exit"], []) => Effect::Exit,
        _ => {
            let operands = Operands { inputs: slots.all(inputs)?, outputs: slots.all(outputs)? };
            members = match parts[0] {
                // It names no mask, and waits for the whole warp.
                "mma" => slots.get(&Operand::Number(u32::MAX.into())),
                _ => operands.inputs.last().copied().filter(|_| parts.contains(&"sync")),
            };
            Effect::Act(instructions::action(&parts, &operands)?)
        }
    };
    let guard = match guard {
        Some((predicate, wanted)) => Some((slots.get(predicate)?, *wanted)),
        None => None,
    };
    Some(Step { effect, guard, members, multiplies: matches!(parts[0], "mul" | "mad" | "madc"), text: text[..].into() })
}

/// If `high` is the upper half of a product whose lower half ends `code[start..]`, takes that out and returns the two
/// as one instruction, such as `madc.pair.cc.u32 low, high, a, b, low_addend, high_addend`. So does ptxas, which is why
/// a pair counts as one multiplication. Independent moves may lie between the halves.
fn fuse(code: &mut Vec<Instruction>, start: usize, high: Instruction) -> Instruction {
    let fused = || {
        let at = start + code[start..].iter().rposition(|earlier| !earlier.opcode.starts_with("mov."))?;
        let low = &code[at];
        let opcode = match (&low.opcode[..], &high.opcode[..]) {
            ("mul.lo.u32", "mul.hi.u32") => "mul.pair.u32",
            ("mad.lo.cc.u32", "madc.hi.cc.u32") => "mad.pair.cc.u32",
            ("madc.lo.cc.u32", "madc.hi.cc.u32") => "madc.pair.cc.u32",
            ("madc.lo.cc.u32", "madc.hi.u32") => "madc.pair.u32",
            _ => return None,
        };
        let ((factors, addend), result) = (high.inputs.split_at_checked(2)?, low.outputs.first()?);
        let independent = |other: &Instruction| {
            !operands(other).any(|operand| operand == result) && !other.outputs.iter().any(|x| low.inputs.contains(x))
        };
        let fits = low.inputs.starts_with(factors)
            && (low.guard.is_none() && high.guard.is_none() && !high.inputs.contains(result))
            && code[at + 1..].iter().all(independent);
        fits.then(|| {
            let mut pair = Instruction { opcode: opcode.to_owned(), ..low.clone() };
            pair.outputs.extend_from_slice(&high.outputs);
            pair.inputs.extend_from_slice(addend);
            (at, pair)
        })
    };
    let Some((at, pair)) = high.opcode.contains(".hi.").then(fused).flatten() else { return high };
    code.remove(at);
    pair
}

/// Refuses to add a borrow or to subtract a carry, since a GPU may keep a borrow inverted, and to go on with a chain
/// that has ended.
fn check_carries(code: &[Instruction]) -> Result<(), Fault> {
    let mut borrow = None;
    for Instruction { opcode, text, .. } in code {
        let (subtracts, sets) = (opcode.starts_with("sub"), opcode.contains(".cc."));
        let reads = ["addc.", "subc.", "madc."].iter().any(|stem| opcode.starts_with(stem));
        if reads && borrow != Some(subtracts) {
            return Err(format!("a broken carry chain: {text}"));
        }
        if reads || sets {
            borrow = sets.then_some(subtracts);
        }
    }
    Ok(())
}

/// What an instruction reads, then what it writes.
fn operands(instruction: &Instruction) -> impl Iterator<Item = &Operand> {
    let guard = instruction.guard.iter().map(|(predicate, _)| predicate);
    guard.chain(&instruction.inputs).chain(&instruction.outputs)
}

/// Gives operands their slots. nvcc uses thousands of registers once each, which would not fit the host's cache, so a
/// register that lives within one basic block hands its slot on after its last use.
struct Slots {
    warp: Warp,
    taken: HashMap<Operand, Slot>,
    free: Vec<Slot>,
    /// For each such register, the instruction that uses it last.
    last_use: HashMap<Operand, usize>,
}

impl Slots {
    fn new(code: &[Instruction], labels: &HashMap<String, usize>) -> Self {
        // For each operand: the block that holds all its uses and begins by setting it, if there is one.
        let mut uses: HashMap<&Operand, (Option<usize>, usize)> = HashMap::new();
        let mut block = 0;
        for (index, instruction) in code.iter().enumerate() {
            block += usize::from(labels.values().any(|&target| target == index));
            for operand in operands(instruction) {
                let is_set = instruction.guard.is_none() && !instruction.inputs.contains(operand);
                let (home, last) = uses.entry(operand).or_insert((is_set.then_some(block), index));
                (*home, *last) = (home.filter(|&home| home == block), index);
            }
            block += usize::from(instruction.opcode.starts_with("bra"));
        }
        let local = uses.into_iter().filter_map(|(operand, (home, last))| home.map(|_| (operand.clone(), last)));
        let special = SPECIAL.iter().zip(FIRST_SPECIAL..).map(|(&name, slot)| (Operand::Name(name.to_owned()), slot));
        Self { warp: Warp::new(), taken: special.collect(), free: Vec::new(), last_use: local.collect() }
    }

    fn get(&mut self, operand: &Operand) -> Option<Slot> {
        if let Some(&slot) = self.taken.get(operand) {
            return Some(slot);
        }
        let slot = match operand {
            Operand::Name(_) | Operand::Argument(_) => return None,
            Operand::Number(value) => self.warp.add_slot(Some(*value)),
            Operand::Register(_) => {
                let used = self.last_use.contains_key(operand).then(|| self.free.pop()).flatten();
                used.unwrap_or_else(|| self.warp.add_slot(None))
            }
        };
        self.taken.insert(operand.clone(), slot);
        Some(slot)
    }

    fn all(&mut self, operands: &[Operand]) -> Option<Vec<Slot>> {
        operands.iter().map(|operand| self.get(operand)).collect()
    }

    fn release(&mut self, instruction: &Instruction, index: usize) {
        for operand in operands(instruction).filter(|&operand| self.last_use.get(operand) == Some(&index)) {
            self.free.extend(self.taken.remove(operand));
        }
    }
}
