"""Finds the checks in Rust sources by their syntax, and wraps each in a call to `switch.rs`."""

import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Parser

from .board import SLOTS

COVERED = ["engine/src/**/*.rs", "kernels/src/membership.rs", "kernels/src/bisect.rs", "formats/src/source/notes.rs"]
# These test, measure or make test data, or only move shards about.
LEFT_OUT = re.compile(
    r"tests|benchmark|timing|generate|elgamal/prover|verificatum/write|job/(local|machine|monitor|remote)"
)

WORDS = r'(format!|"|(Refusal|Fault|Flaw)::|[\w.()]+\.fault\(|accuse\()'
FLAW = re.compile(WORDS)
REFUSAL = re.compile(
    rf"(return )?(Err\(|refused?\(|(Ok\()?Some\({WORDS}|{WORDS})|return (Ok\()?false|.*(get_or_insert|= Some\({WORDS})"
)
NAMES_A_FLAW = re.compile(r"Option<(String|&'static str|Cow|Refusal|Fault|Flaw)")
CHECK = re.compile(r"[A-Z][A-Z_0-9]*|\*?[\w.]*check[\w.\[\]]*")
# Variables that hold a verdict, and calls whose result is one value that a filter may refuse.
VERDICT = re.compile(r"(\w+\.)*(holds?|fits|valid|proven|enough|sound|members?(\[.*)?|is_(whole|product|malformed))")
OPTIONAL = {"Some", "parse", "decode", "first_chunk", "split_last_chunk"}
# A result is the truer, the truer the receiver and the last argument are.
MONOTONE = {"Some", "Ok", "map", "map_or", "and_then", "filter", "all", "any", "is_some_and", "is_none_or", "is_ok_and"}


@dataclass
class Site:
    file: str
    node: object
    kind: str
    # The function of `switch.rs` that takes the node's value.
    wrapper: str
    # An expression for the check's number, where one site serves several checks.
    lane: str = "0"
    label: str = ""
    name: str = ""
    slot: int = 0

    @property
    def line(self):
        return self.node.start_point.row + 1

    @property
    def invertible(self):
        return self.wrapper not in ("found", "claim")


def text(node):
    return re.sub(r" (?=[.)])|(?<=\() ", "", " ".join(node.text.decode().split()))


def parts(node):
    return [child for child in node.named_children if "comment" not in child.type]


def field(node, name):
    return node.child_by_field_name(name)


def walk(node):
    yield node
    previous = ""
    for child in node.named_children:
        if previous not in ("#[cfg(test)]", "#[test]"):
            yield from walk(child)
        previous = text(child) if child.type == "attribute_item" else ""


def function_of(node):
    while node and node.type != "function_item":
        node = node.parent
    return node


def call_of(node):
    """The receiver if there is one, the name and the arguments, if the node is a call."""
    if node.type != "call_expression":
        return None, "", []
    callee, arguments = field(node, "function"), parts(field(node, "arguments"))
    if callee.type == "field_expression":
        return field(callee, "value"), text(field(callee, "field")), arguments
    return None, text(callee).rpartition("::")[2], arguments


def operator_of(node):
    return text(field(node, "operator")) if node.type == "binary_expression" else None


def binding(name):
    """The value that the nearest earlier `let` gives to a name."""
    node = name if name.type == "identifier" else None
    while node and node.type != "function_item":
        node = node.prev_named_sibling or node.parent
        if node and node.type == "let_declaration" and node.end_byte <= name.start_byte and field(node, "value"):
            pattern, value = field(node, "pattern"), field(node, "value")
            are_tuples = (pattern.type, value.type) == ("tuple_pattern", "tuple_expression")
            for left, right in zip(parts(pattern), parts(value), strict=False) if are_tuples else [(pattern, value)]:
                if text(left) == text(name):
                    return right
    return None


def tail(node):
    while node.type in ("block", "else_clause", "closure_expression") and parts(node):
        node = parts(node)[-1]
    return node


def outcome(node):
    """What an argument comes to, through closures and variables."""
    return outcome(value) if (value := binding(tail(node))) else tail(node)


def is_boolean(node):
    is_operation = operator_of(node) in ("&&", "||", "==", "!=") or text(node).startswith("!")
    return is_operation or call_of(node)[1] in ("all", "is_some_and")


def refuses(branch):
    last = text(tail(branch))
    if re.match(r"return None\b", last):
        return not NAMES_A_FLAW.search(text(field(function_of(branch), "return_type") or branch))
    return not last.startswith(("if ", "match ", "for ")) and bool(REFUSAL.match(last))


class Finder:
    """A method that is named after a type of node looks for sites in each such node."""

    def __init__(self, sources):
        parser = Parser(Language(tree_sitter_rust.language()))
        self.trees = {file: parser.parse(source) for file, source in sources.items()}
        self.sites, self.seen, self.definitions = {}, set(), defaultdict(list)
        nodes = [(file, node) for file, tree in self.trees.items() for node in walk(tree.root_node)]
        for file, node in nodes:
            if node.type == "function_item" and re.search(r"\bbool>?$", text(field(node, "return_type") or node)):
                self.definitions[text(field(node, "name")) + "()"].append((file, field(node, "body")))
            elif node.type == "field_initializer":
                self.definitions[text(field(node, "field"))].append((file, field(node, "value")))
            elif node.type == "shorthand_field_initializer":
                self.definitions[text(node)].append((file, parts(node)[0]))
        for file, node in nodes:
            if (visit := getattr(self, node.type, None)) and function_of(node):
                visit(file, node)

    def add(self, file, node, *details):
        self.sites.setdefault((file, *node.byte_range), Site(file, node, *details))

    def condition(self, file, node, passing, kind="guard", *naming):
        """A check that passes if the node's value is `passing`."""
        if node.type == "let_condition":
            if not passing and text(field(node, "pattern")).startswith("Some("):
                self.add(file, field(node, "value"), kind, "found")
                self.descend(file, field(node, "value"), passing)
        elif node.type == "let_chain":
            self.condition(file, parts(node)[-1], passing)
        elif text(node) not in ("true", "None"):
            self.add(file, node, kind, "holds" if passing else "fails", *naming)
            self.descend(file, node, passing)

    def descend(self, file, node, passing):
        """Finds the parts of a condition that must each pass, through variables, closures, fields and functions."""
        if node is None or (file, node.id) in self.seen:
            return
        self.seen.add((file, node.id))
        inner, operator = [], operator_of(node)
        match node.type:
            case "unary_expression":
                inner, passing = parts(node), passing != text(node).startswith("!")
            case "binary_expression" if operator in ("&&", "||"):
                inner = parts(node)
                for operand in inner:
                    if (operator == "&&") == passing and operator_of(operand) != operator:
                        self.add(file, operand, "conjunct", "holds" if passing else "fails")
            case "binary_expression" if text(field(node, "right")) == "Some(true)":
                inner, passing = [field(node, "left")], passing == (operator == "==")
            case "parenthesized_expression" | "block" | "try_expression" | "else_clause" | "closure_expression":
                inner = parts(node)[-1:]
            case "expression_statement" | "reference_expression" | "match_arm":
                inner = parts(node)[-1:]
            case "if_expression":
                inner = [field(node, "consequence"), field(node, "alternative")]
            case "match_expression":
                inner = parts(field(node, "body"))
            case "identifier":
                inner = [binding(node)]
            case "field_expression":
                self.follow(file, text(field(node, "field")), passing)
            case "call_expression":
                receiver, name, arguments = call_of(node)
                inner = [receiver if name in MONOTONE else binding(field(node, "function")), *arguments[-1:]]
                self.follow(file, f"{name}()", passing)
        for part in inner:
            self.descend(file, part, passing)

    def follow(self, file, name, passing):
        is_unique = name.endswith("()") and len(self.definitions[name]) == 1
        for other, body in self.definitions[name]:
            if is_unique or Path(other).parent == Path(file).parent:
                self.descend(other, body, passing)

    def call_expression(self, file, node):
        receiver, name, arguments = call_of(node)
        owner = text(receiver) if receiver else ""
        match name, arguments:
            case "judge" | "flaw" | "pass_if", [check, verdict, last] if CHECK.fullmatch(check := text(check)):
                naming = ("0" if check.isupper() else f"({check}).0", f"{check}: ")
                if name == "flaw" or owner.endswith("examiner"):
                    flaw = verdict if name == "flaw" else last
                    self.add(file, flaw, "verdict", "found" if call_of(flaw)[1] == "Some" else "flaw", *naming)
                elif not file.endswith("report/findings.rs"):
                    self.condition(file, verdict, True, "verdict", *naming)
            case "require", [condition, *_] if not receiver:
                self.condition(file, condition, True)
            case "then" | "then_some", [payload] if FLAW.match(text(outcome(payload))):
                self.condition(file, receiver, False)
            case "then" | "then_some", _ if node.parent.type != "arguments" and not re.search(r'== (\w+::|")', owner):
                if receiver.type == "parenthesized_expression" or (name == "then_some" and call_of(receiver)[1]):
                    self.condition(file, receiver, True)
            case "filter", [test] if (test := binding(test) or test).type == "closure_expression":
                _, user, more = call_of(node.parent.parent)
                if user == "map" and ".fault(" in text(outcome(more[0])):
                    self.condition(file, field(test, "body"), False)
                elif user.startswith("ok_or") or call_of(receiver)[1] in OPTIONAL:
                    self.condition(file, field(test, "body"), True)
            case "is_member" | "left_is_member", _ if receiver and "statement/" not in file:
                self.add(file, node, "membership", "holds")
            case "contains", _ if re.search(r"group(\(\))?$|\bg[pq]$", owner):
                self.add(file, node, "membership", "holds")
            case "equation", [left, _] if owner.endswith("statement") and text(left) != "None":
                self.add(file, left, "equation", "equation")
            case "equation", [_, commitment, _]:
                self.add(file, commitment, "equation", "claim")

    def branches(self, file, condition, if_true, if_false):
        if (refused := refuses(if_true)) != bool(if_false and refuses(if_false)):
            self.condition(file, condition, not refused)

    def if_expression(self, file, node):
        self.branches(file, field(node, "condition"), field(node, "consequence"), field(node, "alternative"))

    def match_expression(self, file, node):
        arms = [(field(arm, "pattern"), field(arm, "value")) for arm in parts(field(node, "body"))]
        values = {text(pattern): value for pattern, value in arms}
        if values.keys() == {"true", "false"}:
            self.branches(file, field(node, "value"), values["true"], values["false"])
        for pattern, value in arms:
            if guard := field(pattern, "condition"):
                self.branches(file, guard, value, None if refuses(value) else arms[-1][1])

    def let_declaration(self, file, node):
        name = field(node, "pattern") or field(node, "field") or field(node, "left")
        value = field(node, "value") or field(node, "right")
        if value and VERDICT.fullmatch(text(name)) and (is_boolean(value) or ".member[" in text(name)):
            self.condition(file, value, "malformed" not in text(name))

    field_initializer = assignment_expression = compound_assignment_expr = let_declaration

    def tuple_expression(self, file, node):
        """A row (check, verdict, reason) of a table."""
        if len(row := parts(node)) == 3 and text(row[0]).isupper():
            self.descend(file, row[1], True)

    def binary_expression(self, file, node):
        """A batch's residue against that of a clean one."""
        if operator_of(node) in ("==", "!=") and text(field(node, "right")).startswith("clean"):
            self.condition(file, node, operator_of(node) == "==")


def find(root):
    """Every site below `root`. A site keeps its name and its slot as long as its text stays in its function."""
    files = sorted({str(path.relative_to(root)) for pattern in COVERED for path in root.glob(pattern)})
    sources = {file: (root / file).read_bytes() for file in files if not LEFT_OUT.search(file)}
    sites, repeats, taken = [site for _, site in sorted(Finder(sources).sites.items())], Counter(), {0}
    for site in sites:
        function = text(field(function_of(site.node), "name"))
        name = f"{site.file.removeprefix('engine/src/')} {function}: {site.label}{text(site.node)}"[:110].strip()
        repeats[name] += 1
        site.name = name if repeats[name] == 1 else f"{name} #{repeats[name]}"
        site.slot = zlib.crc32(site.name.encode()) % SLOTS
        while site.slot in taken:
            site.slot = (site.slot + 1) % SLOTS
        taken.add(site.slot)
    return sites


def instrument(source, sites):
    """The source of one file with its sites wrapped. Every line keeps its number."""
    edits = []
    for site in sites:
        start, end = site.node.byte_range
        edits += [(start, 1, -end, f"crate::switch::{site.wrapper}({site.slot}, {site.lane}, "), (end, 0, 0, ")")]
    for place, _, _, insertion in sorted(edits, reverse=True):
        source = source[:place] + insertion.encode() + source[place:]
    return source
