"""MALT's command line, settings, library and files."""
import json
import re
import signal
import struct
import urllib.request

import pytest

from harness import BUILD, ROOT, Recording, need
from malt_reader import load, names

COMPAT = BUILD / "compat"
MALT = COMPAT / "bin/malt"
SAMPLES = ROOT / "../shared/formats/samples"
CALLS, BYTES, PEAK, UNFREED = 9, 303_500, 303_000, 3000
LINKED = [f"-I{COMPAT}/include", f"-L{COMPAT}/lib", "-lmalt-controler", f"-Wl,-rpath,{COMPAT}/lib"]


@pytest.fixture(scope="module")
def known(module_lab):
    return module_lab.build("compat/known.c")


def sample(name):
    if not (SAMPLES / name).exists():
        pytest.skip("needs the samples of other tools' files")
    return SAMPLES / name


def totals(profile):
    infos = [entry["infos"] for entry in profile["stacks"]["stats"]]
    return (sum(info["alloc"]["count"] for info in infos), sum(info["alloc"]["sum"] for info in infos),
            sum(info["globalPeak"] for info in infos), sum(info["aliveReq"] for info in infos))


def malt(lab, *arguments, **options):
    lab.run(MALT, "-o", "output:name=out.%3", *arguments, **options)
    return load(lab.path / "out.json")


def test_export_has_our_totals_in_json_and_lua(lab, known):
    need("lua")
    recording = lab.record(known)
    for format in "malt", "lua":
        lab.heaptally("export", recording.path, "--format", format, "-o", format)
    profile = load(lab.path / "malt")
    assert totals(profile) == (CALLS, BYTES, PEAK, UNFREED)
    assert profile["timeline"]["memoryTimeline"]["peak"][0] == PEAK
    assert profile["memStats"]["sizeMap"] == {"100": 5, "1000": 3, "300000": 1}
    assert [(names(profile, leak)[:2], leak["count"]) for leak in profile["leaks"]] == [(["leak", "main"], 3)]
    script = "n = 0 for _, s in ipairs(mattProfile.stacks.stats) do n = n + s.infos.alloc.sum end print(n)"
    assert lab.run("lua", "-e", "dofile('lua')", "-e", script).stdout == f"{BYTES}\n"


def missing_keys(ours, theirs, path=""):
    if isinstance(theirs, list):
        return [key for item in ours for key in missing_keys(item, theirs[0], path)] if theirs else []
    if not isinstance(theirs, dict):
        return [] if type(ours) is type(theirs) else [path]
    if path.endswith(("instr", "sizeMap", "globalVariables")):
        return []
    return [key for name, value in theirs.items()
            for key in (missing_keys(ours[name], value, f"{path}.{name}") if name in ours else [name])]


@pytest.mark.parametrize("options", ["", "info:hidden=1;time:enabled=0;stack:enabled=0;distr:alloc-size=0"])
def test_profile_has_every_key_of_a_real_one(lab, known, options):
    template = json.loads(sample("malt-minimal.json").read_text())
    assert missing_keys(malt(lab, "-o", options, known), template) == []


def test_writes_each_format_under_the_default_name(lab, known):
    result = lab.run(MALT, "-d", "-t", "-o", "output:callgrind=true,output:lua=true", known, "3", status=3)
    name = re.search(r"MALT: profile dump done : (malt-known-\d+)\.json \.\.\.", result.stderr)[1]
    assert f"instrumentation of known - {name.split('-')[-1]} by" in result.stderr
    assert {path.name for path in lab.path.iterdir()} == {
        f"{name}.{suffix}" for suffix in ("json", "lua", "callgrind", "ini", "trace")}
    profile = load(lab.path / f"{name}.json")
    assert totals(profile) == (CALLS, BYTES, PEAK, UNFREED)
    records = list(struct.iter_unpack("5Q", (lab.path / f"{name}.trace").read_bytes()))
    assert [record[2] for record in records] == [100] * 5 + [300_000]
    assert {hex(record[0]) for record in records} < {entry["stackId"] for entry in profile["stacks"]["stats"]}
    assert malt(lab, "-c", f"{name}.ini", known)["config"]["output"]["lua"]


def test_callgrind_has_malts_events(lab, known):
    need("callgrind_annotate")
    malt(lab, "-o", "output:callgrind=true", known)
    said = lab.run("callgrind_annotate", "--show=AllocCnt,FreeCnt,MemOps,AllocSum,Leaks",
                   "out.callgrind").stdout
    figures = re.findall(r"([\d,]+) \(", re.search(".*PROGRAM TOTALS", said)[0])
    assert [int(figure.replace(",", "")) for figure in figures] == [CALLS, 6, CALLS + 6, BYTES, UNFREED]


def test_each_process_has_a_file_with_its_own_peak(lab, known):
    lab.run(MALT, "-q", "-o", "filter:exec=known", "sh", "-c", f"{known}; {known}; true")
    files = list(lab.path.iterdir())
    assert [totals(load(path)) for path in files] == [(CALLS, BYTES, PEAK, UNFREED)] * 2


def test_ini_as_people_save_it(lab, known):
    text = '\ufeff[Output]\n\tLUA\t= "Yes" ; why\n[time]\nlinear_index=on\n[tools]\nnmMaxSize=1M\n'
    config = malt(lab, "-c", lab.write("a.ini", text.replace("\n", "\r\n")), known)["config"]
    assert config["output"]["lua"] and config["time"]["linear"] and config["tools"]["nmMaxSize"] == "1M"


@pytest.mark.parametrize("arguments, status, message", [
    (["-c", "two.ini"], 1, "two.ini:2: line 2 has several keys"),
    (["-o", "output:calgrind=true"], 0, "did you mean output:callgrind?"),
    (["-v", "-o", "stack:skip=3"], 0, "stack:skip tunes MALT's internals"),
    (["-o", "addr2line:threads=2"], 0, "stack:addr2lineThreads tunes MALT's internals"),
    (["-o", "c:malloc=false"], 0, "c:malloc does nothing here"),
    (["-o", "filter:ranks=1"], 0, "filter:ranks does nothing"),
    (["-o", "output:format-version=1.5"], 1, "not one of 1.1, 1.6"),
    (["-o", "output:lua"], 1, "section:key=value"),
    (["-o", "output:name=no/folder/%3"], 1, "no/folder"),
    (["-o", "dump:on-signal=SIGUSR1,on"], 1, "'on' is not a signal"),
    (["-s", "deep"], 1, "not one of backtrace"),
    (["-p", "fast"], 1, "no preset"),
    (["--wrap", "get"], 1, "TYPE:SYMBOL"),
    (["--fast"], 127, "--fast"),
])
def test_messages(lab, arguments, status, message):
    lab.write("two.ini", "[stack]\nskip = 4   sampling = false\n")
    assert message in lab.run(MALT, *arguments, "true", status=status).stderr


def test_preloaded_library_reads_the_environment(lab, known):
    lab.write("a.ini", "[output]\nname = ini.%3\nlua = true\n")
    result = lab.run(known, env={
        "LD_PRELOAD": COMPAT / "lib/libmalt.so", "MALT_CONFIG": "a.ini",
        "MALT_OPTIONS": "output:name=out.%3;stack:mode=python;trace:enabled=1", "MALT_STACK": "none"})
    profile = load(lab.path / "out.json")
    assert "MALT: Start memory instrumentation of known" in result.stderr
    assert totals(profile) == (CALLS, BYTES, PEAK, UNFREED) and len(profile["stacks"]["stats"]) == 1
    assert {path.name for path in lab.path.iterdir()} == {"a.ini", "out.json", "out.lua", "out.trace"}
    assert (lab.path / "out.trace").stat().st_size == 6 * 40


def test_python_is_named_after_its_script(lab):
    need("/usr/bin/python3")
    script = lab.write(".pyenv/job.py", "def keep(): return bytearray(9_000_000)\nkept = keep()\n")
    lab.run(COMPAT / "bin/malt-python", "/usr/bin/python3", "-S", script)
    profile, = map(load, lab.path.glob("malt-job-py-*.json"))
    largest = max(profile["stacks"]["stats"], key=lambda entry: entry["infos"]["globalPeak"])
    assert names(profile, largest) == ["keep", "<module>"]


def test_gdb(lab, known):
    need("gdb")
    said = lab.run(MALT, "--gdb", "-q", known, input="break leak\nrun\nbt\ndelete\ncontinue\nrun\n").stdout
    assert re.search(r"#1 .* main ", said) and said.count("exited normally") == 2
    assert [totals(load(path)) for path in lab.path.iterdir()] == [(CALLS, BYTES, PEAK, UNFREED)] * 2


@pytest.mark.parametrize("options, expected", [("", 1 + 100), ("filter:enabled=false", 100)])
@pytest.mark.parametrize("calls", ["maltEnable maltDisable maltInitStatus",
                                   "malt_enable malt_disable malt_init_status"])
def test_program_pauses_its_thread(lab, options, expected, calls):
    macros = [f"-D{macro}={call}" for macro, call in zip(("ON", "OFF", "STATUS"), calls.split())]
    program = lab.build("api.c", *LINKED, *macros, source="""#include <malt/malt.h>
        #include <stdlib.h>
        int main(void) {
            malloc(1); OFF(); OFF(); malloc(10); ON(); malloc(100);
            return STATUS();
        }""")
    lab.run(program, status=0)
    assert totals(malt(lab, "-o", options, program, status=1))[1] == expected


@pytest.mark.parametrize("launcher", [[MALT, "-o"], ["env", f"LD_PRELOAD={COMPAT}/lib/libmalt.so"]])
@pytest.mark.parametrize("trigger", ["on-signal=SIGUSR1,SIGUSR2", "on-app-using-req=1M", "on-alloc-count=1"])
def test_recording_goes_on_after_a_dump(lab, launcher, trigger):
    program = lab.build(source="""#include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            char go; malloc(1); malloc(2000000); write(1, "\\n", 1); read(0, &go, 1); return !malloc(5);
        }""")
    options = f"{'MALT_OPTIONS=' * (launcher[0] == 'env')}dump:{trigger},output:name=out.%3"
    with lab.start(*launcher, options, program) as child:
        child.stdout.readline()
        if "signal" in trigger:
            child.send_signal(signal.SIGUSR2)
        assert any("dump done" in line for line in child.stderr)
        assert totals(load(lab.path / "out.json"))[1] == 2_000_001
        child.communicate("\n")
    assert totals(load(lab.path / "out.json"))[1] == 2_000_006


def test_enter_exit_finds_the_deepest_call(lab):
    program = lab.build("deep.c", "-O0", "-finstrument-functions", source="""
        int deep(void) { volatile char room[50000]; return room[0] = 0; }
        int main(void) { return deep(); }""")
    profile = malt(lab, "-s", "enter-exit", program)
    stack = profile["threads"][0]["stackMem"]
    assert names(profile, stack)[0] == "deep" and stack["mem"][0] - stack["mem"][1] >= 50_000


def test_wrap_prefixes(lab):
    program = lab.build("pool.c", "-O0", source="""#include <stddef.h>
        char pool[999]; size_t used;
        void *other_malloc(size_t size) { return pool + (used += size); }
        void other_free(void *block) { used -= block == pool; }
        int main(void) { other_free(other_malloc(70)); return !other_malloc(7); }""")
    assert totals(malt(lab, "--wrap-prefix", "je_,other_", program)) == (2, 77, 70, 7)


def test_wrapped_mappings(lab):
    program = lab.build("pages.c", "-O0", source="""#include <stddef.h>
        char pool[1 << 20] __attribute__((aligned(1 << 16)));
        void *get(void *at, size_t size, int protection, int flags, int fd, long offset) { return pool; }
        int put(void *at, size_t size) { return 0; }
        int main(void) { return put(get(0, 3 << 16, 3, 0x22, -1, 0), 1 << 16); }""")
    profile = malt(lab, "--wrap", "mmap:get,munmap:put", program)
    infos, = [entry["infos"] for entry in profile["stacks"]["stats"]]
    assert (infos["mmap"]["sum"], infos["munmap"]["sum"], infos["aliveReq"]) == (3 << 16, 1 << 16, 2 << 16)


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"])
def test_mpi_names_by_rank(lab, known, variable):
    for rank in 1, 3:
        lab.run(MALT, "--mpi", "-o", "filter:ranks=0,2-4", known, env={variable: rank, "SLURM_STEP_ID": 0})
    assert [path.name for path in lab.path.iterdir()] == ["malt-known-3.json"]


@pytest.mark.parametrize("options", ["", "output:stack-tree=true;output:indent=true"])
def test_report_reads_what_malt_writes(lab, known, options):
    lab.run(MALT, "-o", f"output:name=out.%3;{options}", known)
    recording = Recording(lab, lab.path / "out.json")
    assert [recording.total("main", metric=name) for name in ("calls", "bytes", "peak", "unfreed")] == [
        CALLS, BYTES, PEAK, UNFREED]
    assert "make_block" in recording.text()
    lab.heaptally("diff", recording.path, lab.record(known).path)
    lab.write("cut.json", recording.path.read_bytes()[:2000])
    assert "cut.json: line" in lab.heaptally("report", "cut.json", status=2).stderr
    lab.write("quoted.json", re.sub(r'("memory": ?)(\d+)', r'\1"\2"', recording.path.read_text()))
    assert "leaks[0] needs the numbers" in lab.heaptally("report", "quoted.json", status=2).stderr


@pytest.mark.parametrize("name", ["malt-demo.json", "malt-demo-stack-tree.json"])
def test_report_reads_real_profiles(lab, name):
    recording = Recording(lab, sample(name))
    assert recording.total("main", "leak", metric="unfreed") == 3256
    assert recording.total("main", "peak", metric="peak") == 230_000


def test_webview_serves_a_malt_profile(lab, known):
    malt(lab, known)
    with lab.start(COMPAT / "bin/malt-webview", "-n", "-p", "0", "-o", "/old:.", "out.json") as server:
        address = re.search(r"http://127\.0\.0\.1\S+", server.stdout.readline())[0]
        assert urllib.request.urlopen(address).status == 200


def test_newer_format_is_written_and_read(lab, known):
    profile = malt(lab, "-o", "output:format-version=1.6", known)
    assert profile["run"]["formatVersion"] == "1.6" and totals(profile) == (CALLS, BYTES, PEAK, UNFREED)
    assert profile["domains"]["atGlobalPeak"]["c"] == profile["domains"]["localPeak"]["c"] == PEAK
    heap = Recording(lab, lab.path / "out.json").report["heap"]
    assert (heap["calls"], heap["bytes"], heap["peak"], heap["unfreed"]) == (CALLS, BYTES, PEAK, UNFREED)
    assert heap["temporary"] == 0
    assert "cannot be checked" in lab.heaptally("check", "out.json", "--max", "temporary=0", status=2).stderr


@pytest.mark.parametrize("version", ["1.1", "1.6"])
def test_renamed_keys_have_both_spellings(lab, known, version):
    older = "stack:sampling=true;stack:samplingBw=99;time:linear-index=true;python:instru=false"
    newer = "sampling:enabled=true;sampling:volume=99;time:linear=true;python:enabled=false"
    plain, first, second = (malt(lab, "-o", f"output:format-version={version};{keys}", known)["config"]
                            for keys in ("", older, newer))
    assert first == second != plain
    assert "stacks were sampled" in Recording(lab, lab.path / "out.json").text()


def test_mappings_can_be_left_out(lab):
    program = lab.build(source="#include <sys/mman.h>\nint main(void) { return !mmap(0, 8192, 3, "
                               "MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }")
    assert [totals(malt(lab, "-o", f"c:mmap={flag}", program))[1] for flag in ("true", "false")] == [8192, 0]


@pytest.mark.parametrize("options", [[], ["-o", "max-stack:enabled=true"], ["-s", "enter-exit"]])
def test_stack_depth_in_every_mode(lab, options):
    program = lab.build("deep.c", "-O0", "-finstrument-functions", source="""#include <string.h>
        void descend(int n) { char frame[65536]; memset(frame, 1, sizeof frame); if (n) descend(n - 1); }
        int main(void) { descend(9); }""")
    assert 10 << 16 < malt(lab, *options, program)["threads"][0]["stackMem"]["size"] < 11 << 16


def test_variables_of_large_files_have_no_lines(lab):
    program = lab.build(source="int table[5000]; int main(void) { return table[0]; }")
    for limit, has_line in ("1K", False), ("1M", True):
        variables = malt(lab, "-o", f"tools:nmMaxSize={limit}", program)["memStats"]["globalVariables"]
        assert ["line" in row for row in variables[str(program)] if row["name"] == "table"] == [has_line]


def test_a_system_that_is_full_from_the_start_gets_a_dump(lab):
    program = lab.build(source="""#include <unistd.h>
        int main(void) { while (access("out.json", F_OK)) usleep(1000); }""")
    for _ in range(20):
        malt(lab, "-o", "dump:on-sys-full-at=1M", program, timeout=30)
        (lab.path / "out.json").unlink()
