"""expand_template.py CONFIG NAME < TEMPLATE: fills in one of rtrace-module-gen's templates.

A template is text with Python in its tags. It becomes a Python program with the same line numbers, so that
errors point into the template.
"""
from __future__ import annotations

import ast
import re
import sys
import textwrap
import traceback
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace

TAG = re.compile(r"\s*<(!--|/?(?:script|for|if)\b|(?:else|set|break|continue)\b)\s*(.*)>\s*")
VALUE = re.compile(r"<\$([^>]+)>")
ITEM = re.compile(r"([^\s=\[#]+)(\[\])?\s*=\s*(.*?)\s*")
OUTPUT = "__output__"


class Function:
    """The parts of a C prototype, under the names that templates use."""

    def __init__(self, prototype: str) -> None:
        parts = re.fullmatch(r"\s*(.*?[\s*])\s*(\w+)\s*\(([^()]*)\)[\s;]*", prototype)
        if not parts:
            raise ValueError(f"'{prototype}' is not a prototype")
        self.type, self.name, self.args = parts[1].strip(), parts[2], parts[3]
        self.arg_names = ", ".join(re.findall(r"[^\s,][\s*]+(\w+)\s*(?:\[\w*\]\s*)?(?:,|$)", self.args))


def read_lines(source: str | int) -> list[str]:
    with open(source, encoding="utf-8-sig", errors="surrogateescape") as file:
        return list(file)


def read_sections(path: str) -> dict[str, list[SimpleNamespace]]:
    sections = defaultdict(list)
    section = SimpleNamespace()
    for line in read_lines(path):
        if heading := re.match(r"\[([^]]+)\]", line):
            section = SimpleNamespace()
            sections[heading[1]].append(section)
        elif item := ITEM.fullmatch(line):
            key, is_list, value = item.groups()
            setattr(section, key, [*getattr(section, key, []), value] if is_list else value)
    return sections


def fault(number: int, message: str) -> SyntaxError:
    return SyntaxError(message, ("", number, 0, ""))


def parse(source: str, number: int) -> list[ast.stmt]:
    """The statements of a piece of Python that starts on the template's line `number`."""
    return ast.parse("\n" * (number - 1) + source).body


def parse_text(line: str, number: int) -> list[ast.stmt]:
    pieces = [f"({piece})" if i % 2 else repr(piece) for i, piece in enumerate(VALUE.split(line))]
    return parse(f"{OUTPUT}.extend([{', '.join(pieces)}])", number)


def parse_script(lines: Iterator[tuple[int, str]], start: int) -> list[ast.stmt]:
    source = ""
    for _, line in lines:
        if line.strip() == "</script>":
            return parse(textwrap.dedent(source), start + 1)
        source += line
    raise fault(start, "this <script> has no </script>")


def parse_block(lines: Iterator[tuple[int, str]], *ends: str, start: int = 0) -> tuple[list[ast.stmt], str]:
    """The statements up to one of the tags in `ends`, or to the end if there are none, and that tag."""
    body = parse("pass", 1)
    for number, line in lines:
        tag = TAG.fullmatch(line)
        name, operand = tag.groups() if tag else ("", "")
        if not tag:
            body += parse_text(line, number)
        elif name in ends:
            return body, name
        elif name == "script":
            body += parse_script(lines, number)
        elif name in ("set", "break", "continue"):
            body += parse(operand if name == "set" else name, number)
        elif name in ("for", "if"):
            statement, = parse(f"{name} {operand}: pass", number)
            assert isinstance(statement, (ast.For, ast.If))
            statement.body, end = parse_block(lines, f"/{name}", *["else"] * (name == "if"), start=number)
            if end == "else":
                statement.orelse, _ = parse_block(lines, "/if", start=number)
            body.append(statement)
        elif name != "!--":
            raise fault(number, f"<{name}> is out of place")
    if ends:
        raise fault(start, f"this block has no <{ends[0]}>")
    return body, ""


def expand(config_path: str, name: str) -> str:
    sections = read_sections(config_path)
    output: list[object] = []
    scope = {"lt": "<", "gt": ">", "re": re, "Function": Function, "sections": sections.__getitem__,
             **{heading: found[0] for heading, found in sections.items()}, OUTPUT: output}
    body, _ = parse_block(enumerate(read_lines(sys.stdin.fileno()), 1))
    exec(compile(ast.Module(body, []), name, "exec"), scope)
    return "".join(map(str, output))


def main(config_path: str, name: str) -> None:
    try:
        text = expand(config_path, name)
    except SyntaxError as error:
        sys.exit(f"ERROR: {name}:{error.lineno}: {error.msg}")
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f"{name}:{frame.lineno}" for frame in frames if frame.filename == name] or [name]
        sys.exit(f"ERROR: {places[-1]}: {type(error).__name__}: {error}")
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


if __name__ == "__main__":
    main(*sys.argv[1:])
