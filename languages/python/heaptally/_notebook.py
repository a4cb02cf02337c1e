"""The cell magic `%%heaptally` of IPython and Jupyter."""
from __future__ import annotations

import ast
import html
import linecache
import shlex
from typing import Any

from ._command import run_command
from ._recording import Recording, record


class CellReport:
    """IPython shows the HTML in a notebook, and the summary alone in a terminal."""

    def __init__(self, recording: Recording) -> None:
        self.summary = recording.summary()
        self.flame_graph = recording.flame_graph()

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        # The command has escaped the names in the picture. Notebooks take text between two $ for a formula.
        picture = self.flame_graph[self.flame_graph.index("<svg "):]
        picture = picture.replace("<svg ", '<svg style="max-width: 100%; height: auto" ', 1)
        return ('<div class="tex2jax_ignore mathjax_ignore">'
                f"<pre>{html.escape(self.summary)}</pre>{picture}</div>")


def current_cell(shell: Any) -> int:
    return len(shell.history_manager.input_hist_raw) - 1


def compile_cell(shell: Any, cell: str) -> tuple[Any, Any]:
    """Returns the code of the statements, and that of a last expression, whose value the cell shows."""
    name = f"<cell {current_cell(shell)}>"
    source = "\n" + shell.transform_cell(cell)  # The line with the magic counts too.
    source = "\n" * (len(cell) - len(cell.lstrip("\n"))) + source
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    value = last.value if last else ast.parse("None", mode="eval").body
    return shell.compile(tree, name, "exec"), shell.compile(ast.Expression(value), name, "eval")


def name_cells(shell: Any, recording: Recording) -> None:
    """Functions of earlier cells have file names of IPython's making, which it lists only in this table."""
    numbers = getattr(shell.compile, "_filename_map", {})
    # The file of the current cell holds only the call of this magic.
    words = [word for file, number in numbers.items() if number != current_cell(shell)
             for word in (file, str(number))]
    run_command("name-cells", "--", recording.path, *words)


def register(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.display import display

    def heaptally(line: str, cell: str) -> Any:
        """Runs the cell, and shows where its memory went. `%%heaptally -o FILE` also saves the profile."""
        words = shlex.split(line)
        if words and (len(words) != 2 or words[0] not in ("-o", "--output")):
            raise UsageError("%%heaptally takes no option but -o FILE")
        statements, expression = compile_cell(shell, cell)
        recording = record(*words[1:])
        try:
            with recording:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(expression, shell.user_global_ns, shell.user_ns)
        finally:
            # A cell that fails, as for lack of memory, is reported too.
            if recording.is_saved:
                name_cells(shell, recording)
                display(CellReport(recording))

    shell.register_magic_function(heaptally, "cell")
