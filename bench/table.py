"""A benchmark's figures, by row and column. NaN stands for a run that failed."""
import math
import statistics
from dataclasses import dataclass, field

SIZE = "size"


def size_text(value: float) -> str:
    unit = min(int(math.log(max(abs(value), 1), 1024)), 3)
    return f"{value / 1024 ** unit:.{1 if unit else 0}f} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


@dataclass
class Figure:
    value: float
    form: str  # SIZE, or a format such as "{:.2f}x".

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "failed"
        return size_text(self.value) if self.form == SIZE else self.form.format(self.value)


@dataclass
class Table:
    rows: dict[str, dict[str, Figure]] = field(default_factory=dict)

    def put(self, row: str, column: str, value: float, form: str = "{:.2f}x") -> None:
        self.rows.setdefault(row, {})[column] = Figure(value, form)

    def median_with(self, others: list["Table"]) -> "Table":
        result = Table()
        for row, figures in self.rows.items():
            for column, figure in figures.items():
                values = [table.rows[row][column].value for table in (self, *others)]
                failed = any(map(math.isnan, values))
                result.put(row, column, math.nan if failed else statistics.median(values), figure.form)
        return result

    def values(self) -> dict[str, dict[str, float | None]]:
        return {row: {column: None if math.isnan(figure.value) else figure.value
                      for column, figure in figures.items()} for row, figures in self.rows.items()}

    def text(self) -> str:
        """In Markdown, ready for the docs."""
        columns = list(dict.fromkeys(column for figures in self.rows.values() for column in figures))
        lines = [["", *columns]]
        lines += [[row, *(str(figures.get(column, "")) for column in columns)]
                  for row, figures in self.rows.items()]
        widths = [max(map(len, cells)) for cells in zip(*lines)]
        lines.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
        return "\n".join("| " + " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) + " |"
                         for first, *rest in lines)
