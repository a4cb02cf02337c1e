"""Pure-Python parts of the standard library, under deep stacks: a parser, a printer and a comparison."""
import ast
import difflib
import pathlib
import tokenize

total = 0
for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))[:30]:
    with path.open("rb") as file:
        total += len(list(tokenize.tokenize(file.readline)))
    text = path.read_text(encoding="utf-8")
    printed = ast.unparse(ast.parse(text))
    total += len(list(difflib.unified_diff(text.splitlines(), printed.splitlines())))
print(total)
