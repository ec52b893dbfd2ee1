//! Reads the PTX that nvcc writes, and refuses whatever it does not know.

use std::collections::HashMap;
use std::ops::Range;

use crate::Fault;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(String),
    /// A literal, or the address of a parameter or shared variable.
    Number(u64),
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
    pub shared_bytes: usize,
    pub statements: Vec<Statement>,
}

/// Each kernel's name, and its text from the parameter list on.
pub fn entries(ptx: &str) -> Result<Vec<(String, String)>, Fault> {
    let code: Vec<&str> = ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code)).collect();
    let code = code.join("\n");
    let mut parts = code.split(".visible .entry");
    let known =
        |line: &str| matches!(line.split_whitespace().next(), None | Some(".version" | ".target" | ".address_size"));
    if let Some(line) = parts.next().unwrap_or_default().lines().find(|line| !known(line)) {
        return Err(unknown(line));
    }
    let entry = |part: &str| {
        let (name, text) = part.split_once('(').ok_or("an entry has no parameter list")?;
        Ok((name.trim().to_owned(), text.to_owned()))
    };
    parts.map(entry).collect()
}

pub fn entry(text: &str) -> Result<Entry, Fault> {
    let (parameters, text) = text.split_once(')').ok_or("the parameter list does not end")?;
    let (directives, body) = text.split_once('{').ok_or("the entry has no body")?;
    let mut parser = Parser { scopes: vec![HashMap::new()], ..Parser::default() };
    for declaration in parameters.split(',').filter(|declaration| !declaration.trim().is_empty()) {
        let start = parser.entry.parameters.last().map_or(0, |last| last.end);
        let range = parser.variable(declaration, start).ok_or_else(|| unknown(declaration))?;
        parser.entry.parameters.push(range);
    }
    for directive in directives.lines() {
        match directive.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            [] | [".minnctapersm", _] => {}
            [".maxntid", threads, "1", "1"] => parser.entry.max_threads = threads.parse().ok(),
            _ => return Err(unknown(directive)),
        }
    }
    parser.body(body)?;
    Ok(parser.entry)
}

#[derive(Default)]
struct Parser {
    entry: Entry,
    /// What names mean, the innermost scope last. Inline assembly opens scopes that declare the same names again.
    scopes: Vec<HashMap<String, Operand>>,
    declarations: usize,
}

impl Parser {
    fn body(&mut self, mut text: &str) -> Result<(), Fault> {
        while !self.scopes.is_empty() {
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
            ".reg" => first_word(rest).1.split(',').try_for_each(|name| self.registers(name.trim()))?,
            ".shared" => self.entry.shared_bytes = self.variable(text, self.entry.shared_bytes)?.end,
            _ => self.entry.statements.push(Statement::Instruction(self.instruction(text)?)),
        }
        Some(())
    }

    /// Declares `name`, or with `name<n>` the n registers from `name0` on.
    fn registers(&mut self, pattern: &str) -> Option<()> {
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

    /// Places `.space [.align n] .type name[count]` at `start` or after it.
    fn variable(&mut self, declaration: &str, start: usize) -> Option<Range<usize>> {
        let (alignment, kind, name) = match declaration.split_whitespace().collect::<Vec<_>>()[..] {
            [_, ".align", alignment, kind, name] => (Some(alignment.parse().ok()?), kind, name),
            [_, kind, name] => (None, kind, name),
            _ => return None,
        };
        let size = kind.get(2..)?.parse::<usize>().ok()? / 8;
        let (name, count) = name.trim_end_matches(']').split_once('[').unwrap_or((name, "1"));
        let start = start.next_multiple_of(alignment.unwrap_or(size));
        self.scopes.last_mut()?.insert(name.to_owned(), Operand::Number(start as u64));
        Some(start..start + size * count.parse::<usize>().ok()?)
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
        let digits = text.trim_start_matches('-').trim_end_matches('U');
        let magnitude = match digits.strip_prefix("0x") {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok()?,
            // A leading zero would mean octal.
            None => digits.parse().ok().filter(|&value| value == 0 || !digits.starts_with('0'))?,
        };
        Some(Operand::Number(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude }))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim_start()))
}

fn unknown(text: &str) -> Fault {
    format!("unknown syntax: {}", text.trim())
}
