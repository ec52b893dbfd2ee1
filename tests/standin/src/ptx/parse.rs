//! Reads the PTX that nvcc writes, and refuses whatever it does not know.

use std::collections::HashMap;
use std::ops::Range;

use crate::Fault;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(String),
    /// A literal, or the address of a kernel's parameter or of a shared or constant variable.
    Number(u64),
    /// An argument or the result of a call. Each of its words becomes a register.
    Argument(usize),
    /// A label or a special register.
    Name(String),
}

/// An instruction. Vectors are flattened, and an address is two operands: a base and an offset.
#[derive(Debug, Clone)]
pub struct Instruction {
    pub text: String,
    /// A predicate, and the value at which the instruction runs.
    pub guard: Option<(Operand, bool)>,
    pub opcode: String,
    pub outputs: Vec<Operand>,
    pub inputs: Vec<Operand>,
}

#[derive(Debug, Clone)]
pub enum Statement {
    Label(String),
    Instruction(Instruction),
}

#[derive(Default)]
pub struct Entry {
    pub parameters: Vec<Range<usize>>,
    pub max_threads: Option<u32>,
    pub resident_blocks: Option<u32>,
    pub shared_bytes: usize,
    pub statements: Vec<Statement>,
}

/// A module, cut into its parts.
#[derive(Default)]
pub struct Source {
    /// Each kernel's text from the parameter list on, by name.
    pub entries: HashMap<String, String>,
    /// Each function's whole text, by name. A definition replaces its prototype.
    functions: HashMap<String, String>,
    /// The constant space, and the variables in it.
    pub constants: Vec<u8>,
    variables: HashMap<String, Operand>,
}

pub fn module(ptx: &str) -> Result<Source, Fault> {
    let mut source = Source::default();
    let code = ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let (constants, code): (Vec<_>, Vec<_>) = code.partition(|line| line.starts_with(".const"));
    constants.into_iter().try_for_each(|line| source.constant(line).ok_or_else(|| unknown(line)))?;

    let mut lines = code.into_iter().peekable();
    let begins = |line: &str| line.starts_with(".visible .entry") || line.starts_with(".func");
    while let Some(line) = lines.next_if(|line| !begins(line)) {
        if !matches!(line.split_whitespace().next(), None | Some(".version" | ".target" | ".address_size")) {
            return Err(unknown(line));
        }
    }
    while let Some(first) = lines.next() {
        let rest = std::iter::from_fn(|| lines.next_if(|line| !begins(line)));
        let text = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
        if let Some(text) = text.strip_prefix(".visible .entry") {
            let (name, text) = text.split_once('(').ok_or("an entry has no parameter list")?;
            source.entries.insert(name.trim().to_owned(), text.to_owned());
        } else {
            let name = signature(&text).ok_or_else(|| unknown(first))?.name.to_owned();
            source.functions.insert(name, text);
        }
    }
    Ok(source)
}

impl Source {
    /// Adds `.const declaration = value;` or `.const declaration = {values};`. Missing values are zero.
    fn constant(&mut self, line: &str) -> Option<()> {
        let (declaration, values) = line.trim_end().strip_suffix(';')?.split_once('=')?;
        let (name, size, range) = variable(declaration, self.constants.len())?;
        self.variables.insert(name.to_owned(), Operand::Number(range.start as u64));
        self.constants.resize(range.end, 0);
        let mut places = self.constants[range].chunks_mut(size);
        values.trim().trim_matches(['{', '}']).split(',').try_for_each(|value| {
            places.next()?.copy_from_slice(literal(value.trim())?.to_le_bytes().get(..size)?);
            Some(())
        })
    }
}

/// The parts of `(result) name (parameters) rest`, which is how both a function and a call go on.
struct Signature<'a> {
    name: &'a str,
    /// The names of the result and of the parameters.
    variables: Vec<&'a str>,
    rest: &'a str,
}

fn signature(text: &str) -> Option<Signature<'_>> {
    let [_, result, name, parameters, rest] = text.splitn(5, ['(', ')']).collect::<Vec<_>>()[..] else { return None };
    let variables = [result].into_iter().chain(parameters.split(','));
    let variables = variables.map(|declaration| declaration.split_whitespace().last()?.split('[').next());
    Some(Signature { name: name.trim().trim_matches(',').trim(), variables: variables.collect::<Option<_>>()?, rest })
}

pub fn entry(source: &Source, text: &str) -> Result<Entry, Fault> {
    let (parameters, text) = text.split_once(')').ok_or("the parameter list does not end")?;
    let (directives, body) = text.split_once('{').ok_or("the entry has no body")?;
    let mut parser =
        Parser { source, entry: Entry::default(), scopes: vec![source.variables.clone()], declarations: 0 };
    for declaration in parameters.split(',').filter(|declaration| !declaration.trim().is_empty()) {
        let start = parser.entry.parameters.last().map_or(0, |last| last.end);
        let range = parser.variable(declaration, start).ok_or_else(|| unknown(declaration))?;
        parser.entry.parameters.push(range);
    }
    for directive in directives.lines() {
        match directive.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            [] => {}
            [".minnctapersm", blocks] => parser.entry.resident_blocks = blocks.parse().ok(),
            [".maxntid", threads, "1", "1"] => parser.entry.max_threads = threads.parse().ok(),
            _ => return Err(unknown(directive)),
        }
    }
    parser.body(body)?;
    Ok(parser.entry)
}

struct Parser<'a> {
    source: &'a Source,
    entry: Entry,
    /// What names mean, the innermost scope last. Inline assembly opens scopes that declare the same names again.
    scopes: Vec<HashMap<String, Operand>>,
    declarations: usize,
}

impl Parser<'_> {
    /// Reads up to the brace that closes the innermost scope.
    fn body(&mut self, mut text: &str) -> Result<(), Fault> {
        let depth = self.scopes.len();
        while self.scopes.len() >= depth {
            text = text.trim_start();
            if let Some(rest) = text.strip_prefix('{') {
                self.scopes.push(HashMap::new());
                text = rest;
            } else if let Some(rest) = text.strip_prefix('}') {
                self.scopes.pop();
                text = rest;
            } else {
                let end = text.find([';', ':']).ok_or("the body does not end")?;
                let statement = &text[..end];
                if text[end..].starts_with(':') {
                    self.entry.statements.push(Statement::Label(statement.to_owned()));
                } else if first_word(statement).0 == "call.uni" {
                    self.call(statement)?;
                } else {
                    self.statement(statement).ok_or_else(|| unknown(statement))?;
                }
                text = &text[end + 1..];
            }
        }
        text.lines().find(|line| !line.trim().is_empty()).map_or(Ok(()), |line| Err(unknown(line)))
    }

    fn statement(&mut self, text: &str) -> Option<()> {
        let (first, rest) = first_word(text);
        match first {
            ".pragma" => {}
            ".reg" => self.registers(first_word(rest).1)?,
            ".reg.pred" => self.registers(rest)?,
            ".shared" => self.entry.shared_bytes = self.variable(text, self.entry.shared_bytes)?.end,
            ".param" => {
                self.declarations += 1;
                self.scopes.last_mut()?.insert(variable(text, 0)?.0.to_owned(), Operand::Argument(self.declarations));
            }
            _ => self.entry.statements.push(Statement::Instruction(passed_in_registers(self.instruction(text)?))),
        }
        Some(())
    }

    /// Puts the function's body in the place of a call. It must run straight to its end.
    fn call(&mut self, text: &str) -> Result<(), Fault> {
        let call = signature(text).ok_or_else(|| unknown(text))?;
        let function = self.source.functions.get(call.name).and_then(|text| signature(text));
        let function = function.filter(|f| f.variables.len() == call.variables.len()).ok_or_else(|| unknown(text))?;
        let bind = |(formal, actual): (&&str, &&str)| Some((formal.to_string(), self.operand(actual)?));
        let scope = function.variables.iter().zip(&call.variables).map(bind).collect::<Option<_>>();
        self.scopes.push(scope.ok_or_else(|| unknown(text))?);

        let start = self.entry.statements.len();
        self.body(function.rest.trim_start().strip_prefix('{').ok_or("the function has no body")?)?;
        let interrupts = |statement: &Statement| match statement {
            Statement::Label(_) => true,
            Statement::Instruction(instruction) => instruction.opcode == "ret",
        };
        let statements = &mut self.entry.statements;
        if statements[start..].iter().position(interrupts).map(|end| start + end + 1) != Some(statements.len()) {
            return Err(unknown(&format!("{} does not run straight to its end", call.name)));
        }
        statements.pop();
        Ok(())
    }

    fn registers(&mut self, list: &str) -> Option<()> {
        list.split(',').try_for_each(|pattern| self.declare(pattern.trim()))
    }

    /// Declares `name`, or with `name<n>` the n registers from `name0` on.
    fn declare(&mut self, pattern: &str) -> Option<()> {
        let names = match pattern.strip_suffix('>').and_then(|pattern| pattern.split_once('<')) {
            Some((stem, count)) => (0..count.parse().ok()?).map(|number: u32| format!("{stem}{number}")).collect(),
            None => vec![pattern.to_owned()],
        };
        self.declarations += 1;
        for name in names {
            let register = Operand::Register(format!("{name}/{}", self.declarations));
            self.scopes.last_mut()?.insert(name, register);
        }
        Some(())
    }

    /// Declares a variable at `start` or after it.
    fn variable(&mut self, declaration: &str, start: usize) -> Option<Range<usize>> {
        let (name, _, range) = variable(declaration, start)?;
        self.scopes.last_mut()?.insert(name.to_owned(), Operand::Number(range.start as u64));
        Some(range)
    }

    fn instruction(&self, text: &str) -> Option<Instruction> {
        let (mut opcode, mut rest) = first_word(text);
        let mut guard = None;
        if let Some(predicate) = opcode.strip_prefix('@') {
            guard = Some((self.operand(predicate.trim_start_matches('!'))?, !predicate.starts_with('!')));
            (opcode, rest) = first_word(rest);
        }

        let mut operands = Vec::new();
        for item in rest.split([',', '|', '{', '}']).map(str::trim).filter(|item| !item.is_empty()) {
            if let Some(address) = item.strip_prefix('[').and_then(|item| item.strip_suffix(']')) {
                let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
                operands.extend([self.operand(base)?, self.operand(offset)?]);
            } else {
                operands.push(self.operand(item)?);
            }
        }
        // The first operand is the output, unless it is an address, a label or a number.
        let outputs = match (rest.chars().next(), operands.first()) {
            (Some('{'), _) => rest.split_once('}')?.0.split(',').count(),
            (Some('['), _) => 0,
            (_, Some(Operand::Register(_))) => rest.split(',').next()?.split('|').count(),
            _ => 0,
        };
        let inputs = operands.split_off(outputs);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Instruction { text, guard, opcode: opcode.to_owned(), outputs: operands, inputs })
    }

    fn operand(&self, text: &str) -> Option<Operand> {
        if let Some(operand) = self.scopes.iter().rev().find_map(|scope| scope.get(text)) {
            return Some(operand.clone());
        }
        if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return Some(Operand::Name(text.to_owned()));
        }
        literal(text).map(Operand::Number)
    }
}

/// Places `.space [.align n] .type name[count]` at `start` or after it: its name, the size of its type, and its bytes.
fn variable(declaration: &str, start: usize) -> Option<(&str, usize, Range<usize>)> {
    let (alignment, kind, name) = match declaration.split_whitespace().collect::<Vec<_>>()[..] {
        [_, ".align", alignment, kind, name] => (Some(alignment.parse().ok()?), kind, name),
        [_, kind, name] => (None, kind, name),
        _ => return None,
    };
    let size = kind.get(2..)?.parse::<usize>().ok()? / 8;
    let (name, count) = name.trim_end_matches(']').split_once('[').unwrap_or((name, "1"));
    let start = start.next_multiple_of(alignment.unwrap_or(size));
    Some((name, size, start..start + size * count.parse::<usize>().ok()?))
}

/// Turns a load or store of an argument's word into a move, as ptxas does. Leaves other instructions alone.
fn passed_in_registers(instruction: Instruction) -> Instruction {
    let [Operand::Argument(argument), Operand::Number(offset), stored @ ..] = &instruction.inputs[..] else {
        return instruction;
    };
    let word = vec![Operand::Register(format!("{argument}+{offset}"))];
    let (outputs, inputs) = match &instruction.opcode[..] {
        "ld.param.b32" | "ld.param.u32" => (instruction.outputs.clone(), word),
        "st.param.b32" => (word, stored.to_vec()),
        _ => return instruction,
    };
    Instruction { opcode: "mov.b32".to_owned(), outputs, inputs, ..instruction }
}

fn literal(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches('-').trim_end_matches('U');
    let magnitude = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok()?,
        // A leading zero would mean octal.
        None => digits.parse().ok().filter(|&value| value == 0 || !digits.starts_with('0'))?,
    };
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim_start()))
}

fn unknown(text: &str) -> Fault {
    format!("unknown syntax: {}", text.trim())
}
