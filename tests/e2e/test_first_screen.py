"""The first screen is true of real programs in which the cause of the peak was planted or is known."""
import os
import pwd
import re
import shutil

import pytest

from harness import HEAPTALLY, MIB, TIME_LIMIT_S, Recording, need
from serving import wait_for
from test_real_programs import find_server
from users import as_user, shared_lab

pytestmark = pytest.mark.slow


def check(recording, owner, least_mib):
    """The first owner matches, with at least that much; and 95% of the peak has an owner or a name."""
    report = recording.report
    first, peak = report["owners"][0], report["resident"]["peak"]
    summary = recording.text("--show", "summary")
    assert re.search(owner, first["function"]) and first["resident"] >= least_mib * MIB, summary
    unowned = sum(row["resident"] for row in report["owners"] if row["function"] == "anonymous mappings")
    assert report["resident"]["at_peak"]["unexplained"] + unowned <= 0.05 * peak, summary
    return " ".join(summary.split())


def rss_bytes(pid):
    with open(f"/proc/{pid}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_redis_holds_its_strings(lab):
    need("redis-cli", "redis-check-rdb")
    server = lab.path / "redis-server"
    server.symlink_to(shutil.which("redis-check-rdb"))

    def ask(*words):
        return lab.run("redis-cli", "-s", "socket", *words).stdout
    with lab.start(HEAPTALLY, "run", "-q", "-o", "redis.tally", "--", server, "--port", "0",
                   "--unixsocket", "socket", "--logfile", "log", "--enable-debug-command", "yes") as child:
        wait_for((lab.path / "socket").exists)
        ask("debug", "populate", "200000", "key", "1000")
        ask("shutdown", "nosave")
        child.wait(TIME_LIMIT_S)
    assert "malloc_trim" not in check(Recording(lab, lab.path / "redis.tally"), "[sS]tring|sds", 180)


def test_postgresql_sorts_in_memory():
    server = find_server("postgres", "/usr/lib/postgresql/*/bin/postgres")
    user = {} if os.geteuid() else as_user(pwd.getpwnam("nobody").pw_uid)
    query = ("select count(*) from (select repeat(md5(i::text), 30) from generate_series(1, 200000) i "
             "order by 1 offset 0) t;\n")
    with shared_lab() as lab:
        lab.run(server.parent / "initdb", "--no-sync", "--no-locale", "data", **user)
        lab.run(lab.command, "run", "-q", "-o", "pg.tally", "--", server, "--single", "-D", "data", "-F",
                "-c", "work_mem=1GB", "postgres", input=query, **user)
        check(Recording(lab, lab.path / "pg.tally"), "(?i)tuple", 150)


def test_nginx_has_room_for_many_connections(lab):
    server = find_server("nginx", "/usr/sbin/nginx")
    user = "" if os.geteuid() else "user root root; "
    lab.write("settings", user + "daemon off; master_process off; pid pid; error_log log notice; "
                                 "events { worker_connections 400000; }")
    with lab.start(HEAPTALLY, "run", "-q", "-o", "nginx.tally", "--", server, "-p", lab.path, "-e", "log",
                   "-c", "settings") as child:
        wait_for(lambda: (lab.path / "pid").exists() and (lab.path / "pid").read_text().endswith("\n")
                 and rss_bytes(int((lab.path / "pid").read_text())) > 100 * MIB)
        # nginx overlooks a signal that comes before it first waits for events.
        wait_for(lambda: child.terminate() or child.poll() is not None)
    check(Recording(lab, lab.path / "nginx.tally"), "ngx_event_process_init", 80)


def test_java_fills_its_heap(lab):
    need("java")
    source = lab.write("Fill.java", """public class Fill {
        public static void main(String[] words) throws Exception {
        byte[][] rows = new byte[3000][];
        for (int i = 0; i < rows.length; i++)
            java.util.Arrays.fill(rows[i] = new byte[100000], (byte) 1);
        Thread.sleep(300); System.out.println(rows.length); } }""")
    assert "malloc_trim" not in check(lab.record("java", "-Xmx1g", source), "Java heap", 280)


def test_node_fills_its_heap(lab):
    need("node")
    script = "const rows = []; for (let i = 0; i < 3000; i++) rows.push(new Array(10000).fill(i + 0.5));"
    assert "malloc_trim" not in check(lab.record("node", "-e", script), "V8|JavaScript", 200)


def test_go_fills_its_heap(lab):
    need("go")
    source = lab.write("fill.go", """package main
        import "time"
        var rows [][]byte
        func main() {
            for i := 0; i < 2000; i++ {
                row := make([]byte, 100000)
                for j := range row { row[j] = 1 }
                rows = append(rows, row)
            }
            time.Sleep(300 * time.Millisecond)
        }""")
    lab.run("go", "build", source, env={"GOCACHE": lab.path / "cache", "CGO_ENABLED": 0})
    check(lab.record("./fill", options=["--pages"]), "Go heap", 180)


def test_rustc_evaluates_a_large_constant(lab):
    need("rustc")
    source = lab.write("table.rs", "pub static TABLE: [u8; 300 << 20] = [7; 300 << 20];")
    recording = lab.record("rustc", "--crate-type=lib", "--emit=metadata",  "--emit=llvm-bc", source)
    check(recording, "rustc_|llvm::", 290)


def test_clang_parses_a_large_table(lab):
    need("clang")
    source = lab.write("table.c", "int table[] = {" + "1," * 4_000_000 + "};")
    check(lab.record("clang", "-fsyntax-only", source), "clang::", 100)


def test_sqlite_keeps_a_database_in_memory(lab):
    need("sqlite3")
    recording = lab.record("sqlite3", ":memory:", "create table t as select randomblob(1000) "
                           "from generate_series(1, 150000)")
    check(recording, "(?i)pcache|btree|sqlite3", 140)


def test_xz_builds_its_match_finder(lab):
    need("xz")
    data = lab.write("data", os.urandom(12 * MIB))
    check(lab.record("xz", "-9", "-k", "-T1", data), "lzma", 90)


def test_perl_fills_an_array(lab):
    need("perl")
    check(lab.record("perl", "-e", "push @rows, 'x' x (1000 + $_ % 2) for 1 .. 150000"), "Perl_", 130)


def test_python_keeps_freed_memory_until_the_remedy(lab):
    script = lab.write("server.py", """
import ctypes, os, sys, time
def load():
    return [bytearray(b"x") * 20000 for _ in range(10000)]
kept = load()[::50]
if sys.argv[1] == "trim":
    ctypes.CDLL(None).malloc_trim(0)
time.sleep(1)
os._exit(0)
""")
    before, after = (lab.record("/usr/bin/python3", script, way) for way in ("keep", "trim"))
    assert "ctypes.CDLL(None).malloc_trim(0)" in check(before, "load|listcomp", 180)
    promised = before.report["resident"]["at_end"]["returnable"]
    returned = before.report["resident"]["at_end"]["total"] - after.report["resident"]["at_end"]["total"]
    assert returned == pytest.approx(promised, rel=0.05) and promised > 150 * MIB
