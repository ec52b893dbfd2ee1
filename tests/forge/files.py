"""Writes a record's files, with a last chance to cheat: here nothing is recomputed.

Every node of a file is a step, such as `file/cast-1/contests/0/proof`, and `text/cast-1` is the file's text.
"""

import json
from typing import NamedTuple

OMIT = object()
"""As a cheat's value, leaves out a file or a node of one."""


class File(NamedTuple):
    name: str
    path: str
    content: dict


def to_text(content):
    return json.dumps(content, ensure_ascii=False)


def write_record(folder, files, encode, step):
    def finish(name, node):
        node = step(name, node)
        if isinstance(node, dict):
            return {key: new for key, old in node.items() if (new := finish(f"{name}/{key}", old)) is not OMIT}
        if isinstance(node, list):
            return [new for i, old in enumerate(node) if (new := finish(f"{name}/{i}", old)) is not OMIT]
        return encode(node)

    for file in files:
        content = finish(f"file/{file.name}", file.content)
        if content is not OMIT:
            path = folder / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(step(f"text/{file.name}", to_text(content)), encoding="utf-8")
