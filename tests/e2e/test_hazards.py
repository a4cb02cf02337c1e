"""docs/hazards.md names only tests and messages that exist."""
import re

from harness import ROOT

ROWS = [line.strip("|").split("|") for line in (ROOT / "docs/hazards.md").read_text().splitlines()
        if line.startswith("| ") and not line.startswith("| Hazard ")]


def exists(test):
    file, is_function, name = test.partition(":")
    if not is_function:
        return (ROOT / "tests/cases" / test / "case.json").exists()
    path = ROOT / f"tests/e2e/test_{file}.py"
    return path.exists() and f"\ndef test_{name}(" in path.read_text()


def test_every_hazard_names_tests_that_exist():
    named = [re.findall(r"`(.*?)`", tests) for _, _, tests in ROWS]
    assert named and all(named)
    assert [test for tests in named for test in tests if not exists(test)] == []


def test_every_limit_quotes_messages_that_exist():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    joined = re.sub(r'"\s+"', "", source)
    quoted = [re.findall(r'"(.*?)"', answer) for _, answer, _ in ROWS if "**Limit:**" in answer]
    assert quoted and all(quoted)
    assert [message for messages in quoted for message in messages if message not in joined] == []
