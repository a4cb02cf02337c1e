"""Reads the size of a `memory_limit` marker, and judges a test's recording against it."""
from __future__ import annotations

import collections
import re
from pathlib import Path
from typing import Any

from ._command import try_command
from ._recording import Recording

SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(?:i?b)?|b?)", re.IGNORECASE)
GAP = re.compile(r"against the limit of .*?B\. (.*) What was measured .* --allow-unseen (\S+)")
LINES_SHOWN = 5


def limit_of(item: Any) -> int | None:
    """The test's limit in bytes. As in the command's options, every prefix is a power of 1024."""
    marker = item.get_closest_marker("memory_limit")
    if marker is None:
        return None
    values = [*marker.args, *marker.kwargs.values()]
    match = SIZE.fullmatch(str(values[0]).strip()) if len(values) == 1 else None
    if not match:
        given = ", ".join(map(repr, values)) or "none"
        raise ValueError(f"memory_limit takes one size, such as '50M', not {given}")
    return int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))


def format_size(size: int) -> str:
    for power, unit in ((3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024 ** power:
            return f"{size / 1024 ** power:.1f} {unit}"
    return f"{size} B"


def find_gap(profile: Path, limit: int, allowed: list[str]) -> str | None:
    """Why the heap may have passed `limit` although its peak did not, as `heaptally check` judges it."""
    kinds = [word for kind in ["attached", *allowed] for word in ("--allow-unseen", kind)]
    status, output, errors = try_command("check", profile, "--max", f"peak={limit}", *kinds)
    text = " ".join((output + errors).decode(errors="replace").split())
    reason = GAP.search(text)
    if reason:
        return f"{reason[1]} --heaptally-allow-unseen={reason[2]} accepts that."
    return (text or "heaptally check was killed.") if status else None


def unmeasured(reason: str) -> str:
    return f"memory_limit could not be checked: {reason}"


def responsible_lines(recording: Recording) -> list[str]:
    sizes: collections.Counter[str] = collections.Counter()
    for site in recording.json["sites"]:
        place = site["place"]
        where = f"{place['file']}:{place['line']}" if place.get("line") else place.get("module", "")
        sizes[f"{where} in {place['function']}"] += site[recording.json["selection"]["metric"]]
    return [f"{format_size(size):>12}  {line}" for line, size in sizes.most_common(LINES_SHOWN)
            if size >= recording.peak / 100]


def judge(recording: Recording, limit: int, allowed: list[str]) -> str | None:
    """Why the test fails, or None if it kept its limit."""
    if recording.peak > limit:
        return "\n".join([
            f"The heap rose by {format_size(recording.peak)} ({recording.peak:,} bytes), over the "
            f"memory_limit of {format_size(limit)}. These lines had allocated it:",
            *responsible_lines(recording)])
    if recording.context:
        return unmeasured("pytest is inside another recording, which can be judged only when it has ended. "
                          "Start pytest without `heaptally run`.")
    gap = find_gap(recording.path, limit, allowed)
    return unmeasured(gap) if gap else None
