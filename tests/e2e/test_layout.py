"""The trackers mapping, stack, globals and pagemap."""
import pytest
from harness import KIB, MIB, PROGRAMS


def tracking(*names):
    return ["--track", ",".join(["memory", *names])]


def line_of(text):
    lines = (PROGRAMS / "layout/deep.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def by(key, rows):
    return {row[key]: row for row in rows}


@pytest.mark.parametrize("options", [tracking("mapping"), ["--pages"]], ids=["agent", "tracer"])
def test_ranges_are_trimmed_split_moved_and_replaced(lab, options):
    recording = lab.record(lab.build("layout/ranges.c"), options=options)
    left = recording.folded("unfreed", "--resource", "mapping")
    expected = {"trimmed_to_5": 5, "split_to_7": 7, "replacing_3": 3, "moved_away": 0, "moved_to_6": 6,
                "shared_2": 2, "break_4": 4, "reserved_64_touched_16": 64}
    assert {name: left.total("main", name) / MIB for name in expected} == expected
    assert recording.total("trimmed_to_5", options=("--resource", "mapping")) == 8 * MIB
    assert recording.report["mappings"]["shared"]["unfreed"] == 2 * MIB


def test_kinds_are_apart_and_the_heap_is_in_none(lab):
    recording = lab.record(lab.build("layout/ranges.c"), options=tracking("mapping"))
    kinds = recording.report["mappings"]
    assert {name: kind["unfreed"] / MIB for name, kind in kinds.items()} == {
        "anonymous": 79, "file": 6, "shared": 2, "break": 4}
    assert recording.report["heap"]["peak"] == 32 * MIB
    assert (kinds["anonymous"]["reserved"], kinds["file"]["resident"]) == (79 * MIB, 0)
    assert kinds["anonymous"]["resident"] == pytest.approx(16 * MIB, abs=KIB)
    assert kinds["shared"]["resident"] == 2 * MIB


def test_a_brief_mapping_has_its_resident_bytes(lab):
    program = lab.build("brief.c", source="""
        #include <string.h>
        #include <sys/mman.h>
        int main(void)
        {
            char *start = mmap(0, 256 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return munmap(memset(start, 1, 40 << 20), 256 << 20);
        }""")
    recording = lab.record(program, options=tracking("mapping"))
    assert recording.total("main", metric="resident", options=("--resource", "mapping")) == 40 * MIB


def test_random_changes_match_a_model(lab):
    recording = lab.record(lab.build("layout/shuffle.c"), options=tracking("mapping"))
    kinds = recording.report["mappings"]
    assert recording.stdout == f"{kinds['anonymous']['unfreed']} {kinds['shared']['unfreed']}\n"


@pytest.mark.parametrize("sampling", [[], ["--sample", "1G"]], ids=["exact", "sampled"])
@pytest.mark.parametrize("library", ["-ljemalloc", "-l:libjemalloc_pic.a"], ids=["shared", "linked_in"])
def test_an_allocators_mappings_are_not_the_programs(lab, library, sampling):
    program = lab.build("own.c", library, "-lm", source="""
        #include <stdlib.h>
        #include <sys/mman.h>
        int main(void)
        {
            for (int i = 0; i < 2000; i++)
                if (!malloc(20000))
                    return 1;
            return mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
        }""")
    recording = lab.record(program, options=[*tracking("mapping"), *sampling])
    assert recording.total(options=("--resource", "mapping")) == MIB


def test_instrumented_frames_are_as_large_as_the_compiler_says(lab):
    program = lab.build("layout/deep.c", "-finstrument-functions", "-fstack-usage")
    usage = [line.split("\t") for line in next(lab.path.glob("*.su")).read_text().splitlines()]
    sizes = {place.rsplit(":", 1)[1]: int(size) for place, size, _ in usage}
    stacks = by("name", lab.record(program, options=tracking("stack")).report["stacks"])
    for name, depth in ("deep", 2000), ("worker", 500):
        functions = by("function", stacks[name]["functions"])
        assert functions["descend"]["frames"] == depth
        assert functions["descend"]["bytes"] == depth * sizes["descend"]
        assert functions["leaf"]["bytes"] == sizes["leaf"]
        assert sum(function["bytes"] for function in functions.values()) == stacks[name]["seen"]
        assert stacks[name]["instrumented"]


def test_pages_show_the_depth_of_a_thread_that_never_allocates_there(lab):
    recording = lab.record(lab.build("layout/deep.c"), options=tracking("stack"), quiet=False)
    stacks = by("name", recording.report["stacks"])
    assert 540_000 < stacks["worker"]["resident"] <= stacks["worker"]["deepest"] < 600_000
    assert stacks["worker"]["limit"] == MIB
    assert by("function", stacks["deep"]["functions"])["descend"]["frames"] == 2000
    assert "Deepest stack of deep" in recording.stderr and "-finstrument-functions" in recording.stderr


def test_a_stack_overflow_shows_who_filled_the_stack(lab):
    program = lab.build("layout/deep.c", "-finstrument-functions")
    script = f"ulimit -s 2048; ulimit -c 0; exec {program} 100000"
    recording = lab.record("sh", "-c", script, options=tracking("stack"), status=139)
    deepest = recording.report["stacks"][0]
    assert deepest["deepest"] is None and deepest["limit"] == 2 * MIB
    assert by("function", deepest["functions"])["descend"]["bytes"] > 0.95 * 2 * MIB


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_variables_have_sizes_resident_parts_and_lines(lab, compiler):
    program = lab.build("layout/deep.c", compiler=compiler)
    recording = lab.record(program, options=tracking("globals"))
    program.unlink()
    binaries = by("binary", recording.report["globals"])
    variables = by("name", binaries[str(program)]["variables"])
    assert variables["table"] == {
        "name": "table", "file": str(PROGRAMS / "layout/deep.c"), "line": line_of("table["),
        "bytes": 8 * MIB, "resident": 3 * MIB, "thread_local": False}
    scratch = variables["scratch"]
    assert (scratch["bytes"], scratch["thread_local"]) == (32 * KIB, True)
    assert scratch["line"] == line_of("scratch[")
    assert (variables["counter"]["bytes"], variables["counter"]["line"]) == (4, line_of("counter = 1"))
    assert any("libc" in path for path in binaries)


def test_an_ordinary_run_lists_only_large_data(lab):
    recording = lab.record(lab.build("layout/deep.c"))
    [binary] = recording.report["globals"]
    assert [variable["name"] for variable in binary["variables"]] == ["table", "scratch"]
    assert f"table  deep.c:{line_of('table[')}" in recording.text("--show", "globals")
    assert not {"globals", "stacks", "mappings", "pagemap"} & set(lab.record("true").report)


def test_a_section_that_was_not_recorded_says_how_to_get_it(lab):
    assert "--track memory,stack" in lab.record("true").text("--show", "stacks")


def test_pages_have_states_at_the_end(lab):
    recording = lab.record(lab.build("layout/deep.c"), options=tracking("pagemap"))
    [survey] = recording.report["pagemap"]
    [area] = [area for area in survey["areas"] if 8 * MIB <= area["bytes"] < 8 * MIB + 64 * KIB]
    spans = [(span["state"], span["bytes"] // MIB) for span in area["spans"] if span["bytes"] >= MIB]
    assert spans == [("written", 2), ("zeroes", 1)]
    assert not [area for area in survey["areas"] if "heaptally" in area["name"].rsplit("/", 1)[-1]]
    assert "########" in recording.text("--show", "pagemap")


def test_pages_have_states_at_a_snapshot(lab):
    program = lab.build("brief.c", source="""
        #include <heaptally.h>
        #include <string.h>
        #include <sys/mman.h>
        int main(void)
        {
            char *start = mmap(0, 7 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
            memset(start, 1, 5 << 20);
            heaptally_snapshot("full");
            return munmap(start, 7 << 20);
        }""")
    recording = lab.record(program, options=tracking("pagemap"))

    def used(*options):
        [survey] = recording.json(*options)["pagemap"]
        return [area["file"] for area in survey["areas"] if area["bytes"] == 7 * MIB]
    assert (used("--at", "full"), used()) == ([5 * MIB], [])


def test_a_forked_child_has_its_own_stack_and_shares_its_pages(lab):
    program = lab.build("family.c", "-finstrument-functions", source="""
        #include <string.h>
        #include <sys/wait.h>
        #include <unistd.h>
        char common[3 << 20];
        __attribute__((noinline)) int in_child(void)
        {
            char room[300000];
            return *(char *)memset(room, 0, sizeof room);
        }
        int main(void)
        {
            memset(common, 1, sizeof common);
            return fork() ? wait(0) < 0 : in_child();
        }""")
    report = lab.record(program, options=tracking("stack", "pagemap")).report
    child, parent = report["stacks"]
    assert child["pid"] == report["processes"][1]["pid"] and parent["seen"] < 100_000
    assert [function["function"] for function in child["functions"]][-2:] == ["main", "in_child"]
    areas = by("pid", report["pagemap"])[child["pid"]]["areas"]
    assert max(area["forked"] for area in areas) == pytest.approx(3 * MIB, abs=64 * KIB)
