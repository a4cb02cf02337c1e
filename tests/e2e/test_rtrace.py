"""sp-rtrace's own command lines on real programs, and its traces in heaptally's commands."""
import json
import os
import re
import signal

import pytest

from harness import BUILD, Stacks, need

COMPAT = BUILD / "compat"
ENV = {"PATH": f"{COMPAT / 'bin'}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.build("rtraced.c", f"-I{COMPAT / 'include'}", f"-L{COMPAT / 'lib'}", "-lsp-rtrace1")


def shell(lab, script, **options):
    return lab.run("sh", "-c", script, env=ENV, **options).stdout


def sizes(text):
    return [int(size) for size in re.findall(r"\((\d+)\) = 0x", text)]


def test_binary_trace_goes_through_every_stage(lab, program):
    said = shell(lab, f"mkdir trace; sp-rtrace -s -e memory -b 2 -o trace/ -x {program}")
    trace = re.fullmatch(r"INFO: Created binary log file (trace/\d+-0.rtrace)\n", said)[1]
    text = shell(lab, f"sp-rtrace-postproc -cl < {trace} | sp-rtrace-resolve -m multi-pass")
    assert "filter=leaks|compress|resolve, backtrace depth=2" in text and "@ 1 : load\n@ 2 : work\n" in text
    assert re.findall(r"@(\d) \[.*\] malloc\((\d+)\)", text) == [("2", "100"), ("3", "200"), ("1", "300")]
    assert re.search(r"keep\(\) at rtraced.c:\d+\n\t0x\w+ main\(\) at rtraced.c:\d+\n\n", text)
    assert text.endswith("# 3 block(s) leaked with total size of 600 bytes\n")


def test_managed_mode_traces_children_and_keeps_the_status(lab, program):
    shell(lab, f"sp-rtrace -s -m -T -p memory:file -P -clr -x sh -c '{program}; exit $?'", status=3)
    texts = [path.read_text() for path in lab.path.glob("*.rtrace.txt")]
    text, = [text for text in texts if f"process={program}," in text]
    assert len(texts) >= 2 and not list(lab.path.glob("*.rtrace"))
    assert f"keep() from {program}" in text
    assert re.search(r"\d\. open<fd>\(1\) = 0x3\n\t\$path = /dev/null\n", text)


def test_monitor_and_backtraces_of_frees(lab, program):
    def traced(options):
        text = shell(lab, f"sp-rtrace -s -e memory {options} -o stdout -P '' -x {program}")
        return re.findall(r"(\w+)\((?:(\d+)|0x\w+)\).*\n\t", text)

    assert traced("-M 200,5000") == [("malloc", "5000"), ("malloc", "200")]
    assert ("free", "") in traced("-A") and not traced("-b 0")


def test_each_period_gets_a_file(lab, program):
    with lab.start(COMPAT / "bin/sp-rtrace", "-mP-l", "-ememory", "-x", program, "serve") as child:
        def ask(size):
            print(size, file=child.stdin, flush=True)
            while child.stdout.readline() != "ok\n":
                assert child.poll() is None

        pid = int(child.stdout.readline())
        ask(1)
        shell(lab, f"sp-rtrace -t {child.pid}")
        ask(2)
        assert f"{pid}-0.rtrace.txt" in shell(lab, f"sp-rtrace -t {pid}")
        assert sizes((lab.path / f"{pid}-0.rtrace.txt").read_text()) == [2]
        ask(3)
        os.kill(pid, signal.SIGUSR1)
        while "paused" in lab.heaptally("ctl", pid, "status").stdout:
            pass
        ask(4)
        child.communicate()
    second = (lab.path / f"{pid}-1.rtrace.txt").read_text()
    assert re.findall(r"^(\d+)\. .*\((\d+)\)", second, re.MULTILINE) == [("1", "4")]


def test_interrupting_the_launcher_ends_the_trace_and_not_the_program(lab, program):
    with lab.start(COMPAT / "bin/sp-rtrace", "-s", "-e", "memory", "-x", program, "serve") as child:
        pid = int(child.stdout.readline())
        child.send_signal(signal.SIGINT)
        assert child.wait() == 0 and (lab.path / f"{pid}-0.rtrace").exists()
        assert child.communicate("1\n")[0].endswith("ok\n")


@pytest.mark.parametrize("options, message", [
    ("-s -e memory -x ./missing", "missing"), ("-e memroy -x true", "memroy"),
    ("-e memory -o none -x true", "none"), ("-e memory -P -z -x true", "-z"), ("-t $$", "not being recorded"),
])
def test_refuses_with_the_cause(lab, options, message):
    assert message in lab.run("sh", "-c", f"sp-rtrace {options}; exit $?", env=ENV, status=255).stderr


def test_heaptally_opens_and_exports_traces(lab, program):
    shell(lab, f"sp-rtrace -s -e memory -x {program}; mv *.rtrace binary")
    shell(lab, "sp-rtrace-postproc -cr < binary > text")
    for trace in "binary", "text":
        heap = json.loads(lab.heaptally("report", trace, "--json").stdout)["heap"]
        assert (heap["calls"], heap["peak"], heap["unfreed"]) == (4, 5000, 600)
        folded = lab.heaptally("export", trace, "-f", "folded", "--metric", "unfreed", "--context", "work")
        assert [stack[-2:] for stack in Stacks(folded.stdout)] == [("main", "keep")]
        assert sum(Stacks(folded.stdout).values()) == 300
    lab.heaptally("diff", "binary", "text")
    lab.heaptally("export", "binary", "--format", "rtrace", "--metric", "unfreed", "-o", "exported")
    text = shell(lab, "sp-rtrace-postproc -l < exported")
    assert sorted(sizes(text)) == [100, 200, 300] and "keep() at " in text


@pytest.fixture
def traced(lab, program):
    """The lab, with the program's trace in `all` and its resolved leaks in `leaks`."""
    shell(lab, f"sp-rtrace -s -e memory:pagemap -P '' -x {program} && cp *.rtrace.txt all && "
               "sp-rtrace-postproc -clr < all > leaks")
    return lab


def test_lists(traced):
    assert re.fullmatch(r"address:   size:\n0x\w+ 200\n0x\w+ 300\n", shell(traced, "rtrace-sort all 2"))
    changes = shell(traced, "sp-rtrace-postproc -C 1 < all > part; rtrace-stats part all")
    assert changes == "part -> all:\n     100        1\t(0 -> 1)\n"
    assert shell(traced, "rtrace-from-function keep < leaks").startswith("3 allocations, 600 bytes")
    assert shell(traced, "rtrace-rename --binary") == "Renamed 1 files.\n"
    assert list(traced.path.glob("rtraced-*-0.rtrace.txt"))


def test_maps_of_pages(traced):
    assert re.match(r"0x\w+ #\n", shell(traced, "rtrace-allocmap leaks"))
    drawn = shell(traced, r"printf '# base=0x1000\n# top=0x5000\n0x2ff0 32\n' | sp-rtrace-allocmap -s")
    assert drawn.startswith("0x00001000 .##.T\n")
    assert re.search(r"3 blocks of 600 bytes\n\w+ \|#", shell(traced, "sp-rtrace-pagemap -p -N heap -i all"))
    assert sizes(shell(traced, "sp-rtrace-pagemap -N heap -P D -i leaks")) == [100, 200, 300]


def test_calltree_is_read_by_dot(traced):
    need("dot")
    graph = shell(traced, "rtrace-calltree leaks | dot -Tplain")
    assert r"keep()\nin rtraced\n100% (1KB / 3)" in graph
    assert "keep" not in shell(traced, "rtrace-calltree --ignore=kee leaks")


def test_timeline_draws_every_report(traced):
    need("gnuplot")
    shell(traced, "sp-rtrace-timeline -tlacs -i all -o out")
    shell(traced, "rtrace-timeline -c -g --filter-size=1k- -i all -o c")
    pictures = [path.read_bytes()[:4] for path in traced.path.glob("out-*.png")]
    assert pictures == [b"\x89PNG"] * 5
    bars = (traced.path / "c").read_text()
    assert ">5000<" in bars and ">300<" not in bars


def test_generated_module_traces_a_library(lab):
    lab.write("pool.conf", "[impl]\n[module]\nname = pool\nversion = 1.0\n[resource]\nname = conn\n"
                           "description = connection\n[function]\nproto = void* pool_get(const char* host)\n"
                           "resource = conn\nres_id = 'rc'\nres_size = '1'\nargs[] = ArgStr('host')\n")
    shell(lab, "rtrace-module-gen -c pool.conf -o pool.c")
    lab.run("gcc", "-shared", "-fPIC", f"-I{BUILD / 'include'}", "pool.c", "-o", "pool.so")
    library = lab.build("lib.c", "-shared", "-fPIC", source="void *pool_get(char *host) { return host; }")
    user = lab.build("user.c", library, source='void *pool_get(char *); int main() { pool_get("db"); }')
    text = shell(lab, f"sp-rtrace -s -e pool.so -o stdout -P -l -x {user}")
    assert re.search(r"pool_get\(1\) = 0x\w+\n\t\$text = .*db", text)
