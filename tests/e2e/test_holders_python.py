"""The types and holders of CPython's objects."""
import json

import pytest

from harness import MIB, ROOT
from runtimes import conda, interpreters, notes

SYSTEM = "/usr/bin/python3"


@pytest.fixture(params=interpreters("python", "python3", SYSTEM))
def python(request):
    return request.param


def record(lab, python, source, *options):
    return lab.record(python, lab.write("script.py", source), options=options or ["--holders"])


def holders(recording, *options):
    found = {}
    for holder in recording.json("--top", "0", *options)["holders"]:
        found[holder["path"]] = found.get(holder["path"], 0) + holder["retained"]
    return found


def is_free_threaded(python):
    return python.parent.parent.name.endswith("t")


def test_paths_go_through_every_kind_of_container(lab, python):
    lab.write("store.py", "table = {}\nclass Registry:\n    entries = []\n")
    recording = record(lab, python, """
import collections, functools, weakref, store
def blob(): return bytes(1 << 20)
class Plain:
    def __init__(self): self.größe = blob()
class Slots:
    __slots__ = "kept", "__weakref__"
class Derived(list): pass
def close_over(value): return lambda: value

plain, exposed, slots, derived = Plain(), Plain(), Slots(), Derived()
vars(exposed)["added"] = blob()
slots.kept, derived.extra = blob(), blob()
watcher = weakref.ref(slots)
pair, keyed, members = (blob(), blob()), {blob() + b"k": 1}, {blob() + b"s"}
queue = collections.deque(bytes(1 << 12) for _ in range(512))
ordered = collections.OrderedDict(secret=blob())
callback, bound = close_over(blob()), functools.partial(print, blob())
store.table["secret"] = blob()
store.Registry.entries.append(blob())
""")
    found = holders(recording)
    expected = {"plain.größe": 1, "exposed.größe": 1, "exposed.added": 1, "slots.kept": 1, "derived.extra": 1,
                "pair[*]": 2, "keyed.keys()": 1, "members[*]": 1, "queue[*]": 2, "ordered[*]": 1,
                "callback.__closure__[*]": 1, "bound.args[*]": 1, "store.table[*]": 1,
                "store.Registry.entries": 1}
    assert {path: round(found.get(path, 0) / MIB, 1) for path in expected} == expected
    assert "secret" not in json.dumps(recording.json("--top", "0")["holders"])
    assert not next(holder for holder in recording.report["holders"] if holder["path"] == "slots")["shared"]


def test_counts_agree_with_the_garbage_collector(lab, python):
    recording = record(lab, python, """
import argparse, collections, decimal, gc, json, sys
class Order: pass
orders = [Order() for _ in range(3000)]
queues = [collections.deque([{number}]) for number in range(500)]
parsers = [argparse.ArgumentParser() for _ in range(50)]
def count():
    counts = collections.Counter(type(each) for each in gc.get_objects())
    kinds = {"Order": Order, "collections.deque": collections.deque, "set": set, "function": type(count),
             "argparse.ArgumentParser": argparse.ArgumentParser, "list": list, "module": type(sys),
             "property": property}
    return json.dumps({name: counts[kind] for name, kind in kinds.items()})
count()
gc.collect()
gc.disable()
print(count())
""")
    ours = {row["name"]: row["blocks"] for row in recording.json("--top", "0")["types"]}
    theirs = json.loads(recording.stdout)
    # Without the GIL, 3.13 makes functions and modules immortal, and its collector then leaves them out.
    for name in theirs.keys() - ({"function", "module", "property"} if is_free_threaded(python) else set()):
        assert abs(ours[name] - theirs[name]) <= (3 if name in ("list", "function") else 0), name


def test_variables_of_running_functions_hold_at_a_snapshot(lab, python):
    recording = lab.record(python, lab.write("script.py", """
import heaptally
def fill(rows):
    rows.append(bytes(20 << 20))
    return [bytes(10 << 20)] + [heaptally.snapshot("filled")]
def main():
    table = []
    fill(table)
main()
"""), options=["--holders"], env={"PYTHONPATH": str(ROOT / "languages/python")})
    found = holders(recording, "--at", "filled")
    assert (found["main():table"] // MIB, found["fill():[temporary]"] // MIB) == (20, 10)
    assert "main():table" not in holders(recording)


LEAK = """
import ctypes, gc
class Node: pass
def drop_cycle():
    node = Node()
    node.me, node.data = node, bytes(3 << 20)
def leak():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(1 << 20)))
gc.disable()
drop_cycle()
leak()
"""


def test_garbage_is_told_from_a_leaked_reference(lab, python):
    recording = record(lab, python, LEAK)
    if is_free_threaded(python):
        assert "leaks_allocator" in notes(recording)
        return
    found = holders(recording)
    assert (round(found["[garbage]"] / MIB), round(found["[lost]"] / MIB)) == (3, 1)


def test_a_free_list_holds_no_object_that_has_left_it(lab, python):
    if is_free_threaded(python):
        pytest.skip("its allocator's free memory hides garbage")
    found = holders(record(lab, python, """
import gc
gc.disable()
spare = [[] for _ in range(80)], [{1: 1} for _ in range(80)]
del spare
for _ in range(64):
    ring, table = [bytes(1 << 17)], {1: bytes(1 << 17)}
    ring.append(ring)
    table[2] = table
"""))
    assert found["[garbage]"] > 15 * MIB


def test_leaks_finds_only_the_leaked_reference(lab, python):
    if is_free_threaded(python):
        pytest.skip("its allocator's free memory hides leaks")
    leaks = record(lab, python, LEAK, "--leaks").report["leaks"]
    assert MIB < leaks["definite"]["bytes"] + leaks["indirect"]["bytes"] < MIB + 300
    assert {row["kind"] for row in leaks["holders"] if row["name"].startswith("[variables")} <= {"global"}
    assert leaks["possible"]["bytes"] == leaks["unscanned"]["bytes"] == 0
    lab.heaptally("run", "-q", "--max", "lost=0", "--", python, "-c", "import asyncio, ctypes, decimal, json")


def test_the_ledger_has_the_garbage(lab):
    source = LEAK.replace("bytes(3 << 20)", "b'x' * (3 << 20)") + "__import__('heaptally').snapshot('kept')"
    recording = lab.record(SYSTEM, lab.write("script.py", source), options=["--holders"],
                           env={"PYTHONPATH": str(ROOT / "languages/python")})
    assert round(recording.json("--at", "kept")["resident"]["at_moment"]["garbage"] / MIB) == 3
    # The interpreter has collected it by the time that the process ends.
    assert recording.report["resident"]["at_end"]["garbage"] == 0


@pytest.mark.parametrize("option", ["--python-domains=none", "--python-domains=object",
                                    "--python-domains=raw,mem", "--runtimes=none"])
@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_objects_that_are_not_recorded_still_hold_their_blocks(lab, option, ending):
    source = f"import json, os\nkept = [bytes(1 << 20)]\n{ending}"
    recording = record(lab, SYSTEM, source, "--holders", "--leaks", option)
    assert recording.report["leaks"]["definite"]["bytes"] == 0 and "[lost]" not in holders(recording)
    if "holders_runtime" not in notes(recording):
        # Python 3.14 frees every small object when it shuts down, so none can be missing.
        printed = lab.run(SYSTEM, "script.py", env={"PYTHONMALLOCSTATS": "1"}).stderr
        last = [line for line in printed.splitlines() if "bytes in allocated blocks" in line][-1]
        assert not ending and last.split()[-1] == "0"


def test_a_stale_variable_of_the_loader_hides_no_leak(lab):
    """The first large block after a dlopen() often lies where the loader had mapped ld.so.cache."""
    recording = record(lab, SYSTEM, """
import ctypes
for _ in range(40):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytearray(1 << 20)))
""", "--leaks")
    leaks = recording.report["leaks"]
    # Any object's unused bytes may by chance point into one of so many large blocks.
    large = [holder["name"] for holder in leaks["holders"] if holder["bytes"] > MIB]
    assert not [name for name in large if name == "cache_new" or "ld-" in name or "outside" in name]
    assert leaks["indirect"]["bytes"] // MIB >= 38


def test_characters_that_spell_an_address_are_no_pointer(lab):
    lab.build("chain.c", "-shared", "-fPIC", output="libchain.so", source="""#include <stdlib.h>
        void **chain;
        void *make(void) { chain = malloc(8); *chain = malloc(1 << 20); return chain; }""")
    recording = record(lab, SYSTEM, """
import ctypes
make = ctypes.CDLL("./libchain.so").make
make.restype = ctypes.c_void_p
text = "x" * int("16")
ctypes.c_void_p.from_address(id(text) + text.__sizeof__() - 17).value = make()
""")
    found = holders(recording)
    assert "[lost]" not in found and found["chain"] > MIB


def test_no_code_of_the_program_runs_for_a_reading(lab):
    source = """
import gc, os
class Loud:
    def __repr__(self): os.write(1, b"repr ")
    def __del__(self, write=os.write): write(1, b"del ")
    def __getattribute__(self, name): os.write(1, b"attribute ")
gc.callbacks.append(lambda *_, write=os.write: write(1, b"gc "))
gc.disable()
kept = [Loud(), [bytes(1 << 20) for _ in range(20)]]
"""
    assert record(lab, SYSTEM, source).stdout == lab.run(SYSTEM, "script.py").stdout


@pytest.mark.parametrize("seed", range(3))
def test_a_corrupt_heap_gives_a_note_and_the_rest(lab, seed):
    recording = record(lab, SYSTEM, f"""
import ctypes, os, random
class Node:
    def __init__(self): self.items, self.table = [1.5, "x" * 9], {{1: (2, [])}}
sound = bytes(8 << 20)
nodes = [Node() for _ in range(2000)]
addresses = [id(part) for node in nodes for part in (node, node.items, node.table)]
random.seed({seed})
writes = [(address + 8 * random.randrange(1, 6),
           random.choice([2**63, 2**40, 7, random.choice(addresses), id(type)]))
          for address in random.sample(addresses, 1500)]
leave, word = os._exit, ctypes.c_uint64.from_address
for address, value in writes:
    word(address).value = value
leave(0)
""")
    assert holders(recording)["sound"] > 8 * MIB
    assert "holders_damaged" in notes(recording)


@pytest.mark.slow
def test_a_pandas_job_is_explained(lab):
    recording = record(lab, conda("python-data", "python3"), """
import numpy, pandas
orders = pandas.DataFrame({"id": numpy.arange(1_000_000), "note": [f"n{i}" for i in range(1_000_000)]})
totals = orders.groupby(orders["id"] % 1000)["id"].transform("sum")
""")
    graph = recording.report["heap_graph"]
    assert graph["explained"] > 0.95 * graph["bytes"]
    largest = next(holder for holder in recording.report["holders"] if holder["main"])
    assert largest["path"].startswith("orders.")
