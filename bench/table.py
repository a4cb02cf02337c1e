"""A benchmark's figures, by row and column. NaN stands for a run that failed."""
import math
import statistics
from dataclasses import dataclass, field

from intervals import Ratio, geometric_mean

SIZE = "size"


def size_text(value: float) -> str:
    unit = min(int(math.log(max(abs(value), 1), 1024)), 3)
    return f"{value / 1024 ** unit:.{1 if unit else 0}f} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


@dataclass
class Figure:
    value: float
    form: str  # SIZE, or a format such as "{:.2f}x".
    ratio: Ratio | None = None  # The value with its interval, where that is known.

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "failed"
        if self.ratio:
            return "{:.2f}x ({:.2f}-{:.2f})".format(self.value, *self.ratio.bounds)
        return size_text(self.value) if self.form == SIZE else self.form.format(self.value)


@dataclass
class Table:
    rows: dict[str, dict[str, Figure]] = field(default_factory=dict)

    def put(self, row: str, column: str, value: float, form: str = "{:.2f}x") -> None:
        self.rows.setdefault(row, {})[column] = Figure(value, form)

    def put_ratio(self, row: str, column: str, ratio: Ratio) -> None:
        self.rows.setdefault(row, {})[column] = Figure(ratio.value, "{:.2f}x", ratio)

    def put_mean(self, row: str, of_rows: list[str]) -> None:
        """The geometric mean of each column in which all those rows have a ratio."""
        for column in list(self.rows[of_rows[0]]):
            figures = [self.rows[name].get(column) for name in of_rows]
            ratios = [figure.ratio for figure in figures if figure and figure.ratio]
            if len(ratios) == len(of_rows):
                self.put_ratio(row, column, geometric_mean(ratios))

    def median_with(self, others: list["Table"]) -> "Table":
        if not others:
            return self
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

    def intervals(self) -> dict[str, dict[str, tuple[float, float]]]:
        return {row: {column: figure.ratio.bounds for column, figure in figures.items()
                      if figure.ratio and math.isfinite(figure.ratio.error)}
                for row, figures in self.rows.items()}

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
