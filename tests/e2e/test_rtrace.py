"""sp-rtrace's own command lines on real programs, and its traces in heaptally's commands."""
import json
import os
import re
import signal

import pytest

from harness import BUILD, Stacks, need

COMPAT = BUILD / "compat"
ENV = {"PATH": f"{COMPAT / 'bin'}:{os.environ['PATH']}"}
LINKED = [f"-I{COMPAT}/include", f"-L{COMPAT}/lib", "-lsp-rtrace1", f"-Wl,-rpath,{COMPAT}/lib"]


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.build("rtraced.c", *LINKED)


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


def test_managed_launcher_becomes_the_program(lab, program):
    """Each program that the process runs has a file, and the last is there as soon as it has ended."""
    script = f"sp-rtrace -s -m -e memory -P -l -x sh -c 'exec {program}' >&2 & wait $!; echo $? $! *.txt"
    status, pid, *files = shell(lab, script).split()
    assert status == "3" and files == [f"{pid}-0.rtrace.txt", f"{pid}-1.rtrace.txt"]
    assert sizes((lab.path / files[1]).read_text()) == [100, 200, 300]


def test_killed_program_leaves_its_trace(lab, program):
    with lab.start(COMPAT / "bin/sp-rtrace", "-smP-l", "-ememory", "-x", program, "serve") as child:
        assert int(child.stdout.readline()) == child.pid
        print(7, file=child.stdin, flush=True)
        child.stdout.readline()
        child.kill()
        assert sizes((lab.path / child.communicate()[0].split()[-1]).read_text())[-1] == 7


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


def test_period_without_events_gets_a_file(lab, program):
    with lab.start(COMPAT / "bin/sp-rtrace", "-mP-l", "-ememory", "-x", program, "serve") as child:
        pid = int(child.stdout.readline())
        shell(lab, f"sp-rtrace -t {pid}; sp-rtrace -t {pid}")
        assert f"process={program}, pid={pid}," in (lab.path / f"{pid}-0.rtrace.txt").read_text()
        child.communicate()


def test_static_program_gets_one_message_and_no_file(lab):
    program = lab.build("still.c", "-static", source="int main(void) {}")
    said = lab.run("sp-rtrace", "-s", "-ememory", "-x", program, env=ENV, status=255).stderr
    assert said.count("linked statically") == 1 and not list(lab.path.glob("*.rtrace"))


def test_interrupting_the_launcher_ends_the_trace_and_not_the_program(lab, program):
    with lab.start(COMPAT / "bin/sp-rtrace", "-s", "-e", "memory", "-x", program, "serve") as child:
        pid = int(child.stdout.readline())
        child.send_signal(signal.SIGINT)
        assert child.wait() == 0 and (lab.path / f"{pid}-0.rtrace").exists()
        assert child.communicate("1\n")[0].endswith("ok\n")


@pytest.mark.parametrize("options, message", [
    ("-s -e memory -x ./missing", "missing"), ("-e memroy -x true", "memroy"),
    ("-e memory -o none -x true", "none"), ("-e memory -P -z -x true", "-z"), ("-t $$", "not being recorded"),
    ("-m -e memory -x /etc/passwd", "Permission denied"),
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
    lab.write("stock", '#include "sp_rtrace_module.h"\n')
    assert shell(lab, "rtrace-module-gen -c pool.conf -t stock") == (lab.path / "pool.c").read_text()
    lab.run("gcc", "-shared", "-fPIC", f"-I{BUILD / 'include'}", "pool.c", "-o", "pool.so")
    library = lab.build("lib.c", "-shared", "-fPIC", source="void *pool_get(char *host) { return host; }")
    user = lab.build("user.c", library, source='void *pool_get(char *); int main() { pool_get("db"); }')
    text = shell(lab, f"sp-rtrace -s -e pool.so -o stdout -P -l -x {user}")
    assert re.search(r"pool_get\(1\) = 0x\w+\n\t\$text = .*db", text)


TEMPLATE = """<!-- a comment -->
<script>
def shout(name):
    return name.upper()
</script>
#include <$lt><$module.name>.h<$gt> <stdio.h>
<for function in sections("function")>
  <set parts = Function(function.proto)>
  <if parts.name == "skipped">
    <continue>
  </if>
  <if hasattr(function, "args")>
<$parts.type> <$shout(parts.name)>(<$parts.arg_names>); // <$len(function.args)>
  <else>
    <break>
  </if>
</for>
"""


def test_module_gen_fills_in_a_template(lab):
    functions = ["int skipped(void)", "void* get(const char *host, int ports[2])\nargs[] = a\nargs[] = b",
                 "int last(void)", "int unreached(void)\nargs[] = a"]
    lab.write("pool.conf", "\n[function]\nproto = ".join(["\ufeff[module]\r\nname = pool\r", *functions]))
    lab.write("own", TEMPLATE)
    for options in "-t own", "< own":
        assert shell(lab, f"rtrace-module-gen -c pool.conf {options}") == (
            "#include <pool.h> <stdio.h>\nvoid* GET(host, ports); // 2\n")
    for old, new, message in [("</for>", "", "bad:7: this block has no </for>"), ("upper", "uper", "bad:4: "),
                              ("<else>", "</for>", "bad:14: </for> is out of place"), ("==", "=", "bad:9: ")]:
        lab.write("bad", TEMPLATE.replace(old, new))
        result = lab.run("rtrace-module-gen", "-cpool.conf", "-tbad", "-oout", env=ENV, status=255)
        assert message in result.stderr and not (lab.path / "out").exists()


def test_library_parses_and_prints_every_record(lab, program):
    reprint = lab.build("compat/reprint.c", *LINKED)
    shell(lab, f"sp-rtrace -s -e memory:file:shmsysv:pagemap -P -r -x {program}")
    text, = [path.read_text() for path in lab.path.glob("*.rtrace.txt")]
    assert all(f"\n{start}" in text for start in ("& ", "@ ", ": ", "<", "\t$", "\t0x"))
    assert "[refcount]" in text
    assert lab.run(reprint, input=text).stdout == text


def test_heap_status(lab, program):
    text = shell(lab, f"SP_RTRACE_MALLINFO=1 sp-rtrace -s -e memory -o stdout -P '' -x {program}")
    status = {label: int(value, 0) for label, value in re.findall(r"^##   (.*) (\w+)$", text, re.MULTILINE)}
    assert status["heap bottom"] < status["lowest block"] < status["highest block"] < status["heap top"]
    assert status["heap top"] - status["heap bottom"] == status["non-mapped space allocated from system"]


@pytest.mark.parametrize("ready, expected", [("1", [[100, 200, 300]]), (None, [])])
def test_preloading_by_hand(lab, program, ready, expected):
    lab.run(program, status=3, env={
        "LD_PRELOAD": f"{COMPAT}/lib/libsp-rtrace-main.so:{COMPAT}/lib/sp-rtrace/libsp-rtrace-memory.so",
        "SP_RTRACE_READY": ready, "SP_RTRACE_START": 1, "SP_RTRACE_POSTPROC": "-l"})
    assert [sizes(path.read_text()) for path in lab.path.glob("*.rtrace.txt")] == expected


def test_streams_and_mappings_are_released(lab):
    program = lab.build(source="""#include <stdio.h>
        #include <sys/mman.h>
        int main(void) {
            char *pages = mmap(0, 3 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            munmap(pages + (1 << 16), 1 << 16);
            munmap(pages, 1 << 16);
            fclose(fopen("/dev/null", "r"));
            return !fopen("/dev/zero", "r");
        }""")
    text = shell(lab, f"sp-rtrace -s -e file:shmposix -o stdout -P -l -x {program}")
    assert re.findall(r"(\w+<\w+>)\((\d+)\)", text) == [("mmap<shmmap>", "65536"), ("fopen<fp>", "1")]


@pytest.mark.parametrize("command, option", [
    ("sp-rtrace -s -e memory -B -x true", "-B"), ("sp-rtrace -s -e memory -f -x true", "-f"),
    ("sp-rtrace -s -e memory -i in -x true", "-i"), ("sp-rtrace -t 0 -b 4", "-b"),
    ("sp-rtrace-postproc -a", "-a"), ("sp-rtrace-resolve -m multi-pass", "-m"),
    ("sp-rtrace-timeline -W . -t", "-W"), ("sp-rtrace-pagemap -p -d", "-p"),
    ("rtrace-calltree --keep-types", "--keep-types")])
def test_an_option_that_does_nothing_says_so(lab, command, option):
    assert f"{option} does nothing here" in lab.heaptally(*command.split(), input="", status=None).stderr
