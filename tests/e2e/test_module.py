"""`heaptally module`, and the trackers that it builds."""
import pytest

from harness import ROOT
from test_trackers import figures, leftovers, package_flags, texts, track

LIBRARY = """
#include <stdlib.h>
static char handles[8];
static int used;
void *pool_get(const char *host, int port) { return port ? &handles[used++] : NULL; }
void *pool_get_local(void) { return pool_get("localhost", 1); }
int pool_put(void *connection, int force) { return force ? 0 : -1; }
void buffer_make(void **out, size_t count, size_t size) { *out = &handles[used++]; }
void buffer_hold(void *buffer) {}
void buffer_drop(void *buffer) {}
"""

CLIENT = """
#include <stddef.h>
void *pool_get(const char *, int), *pool_get_local(void), buffer_make(void **, size_t, size_t);
void buffer_hold(void *), buffer_drop(void *);
int pool_put(void *, int);
int run(void) {
    void *kept, *dropped;
    pool_get("nowhere", 0);
    pool_put(pool_get("first", 80), 1);
    pool_put(pool_get("second", 443), 0);
    pool_put(pool_get_local(), 1);
    buffer_make(&kept, 10, 100);
    buffer_make(&dropped, 3, 7);
    buffer_hold(kept);
    buffer_drop(kept);
    buffer_drop(dropped);
    return 0;
}
int main(void) { return run(); }
"""

RTRACE_FILE = """
# For rtrace-module-gen.
[impl]
include[] = stdlib.h
[module]
name = pool
version = 1.0
description = Connection pool
[resource]
name = conn
description = pooled "connection"
flags =
[resource]
name = buffer
description = shared buffer
flags = refcount
[function]
proto = void* pool_get(const char* host, int port)
resource = conn
res_id = 'rc'
res_size = '1'
fail = 'rc == NULL'
args[] = ArgStr('host')
args[] = ArgInt('port')
[function]
proto = void* get_local(void)
symbol_name = pool_get_local
resource = conn
res_id = 'rc'
res_size = '1'
sync = True
[function]
proto = int pool_put(void* conn, int force)
resource = conn
res_id = ARG('conn')
res_size = '0'
fail = 'rc != 0'
[function]
proto = void buffer_make(void** out, size_t count, size_t size)
resource = buffer
res_id = REF(ARG('out'))
res_size = '(%s * %s)' % (ARG('count'), ARG('size'))
[function]
proto = void buffer_hold(void* buffer)
resource = buffer
res_id = ARG('buffer')
res_size = '1'
[function]
proto = void buffer_drop(void* buffer)
resource = buffer
res_id = ARG('buffer')
res_size = '0'
"""


@pytest.fixture(scope="module")
def pool(module_lab):
    module_lab.heaptally("module", module_lab.write("pool.conf", RTRACE_FILE))
    return module_lab.build("pool.c", "-shared", "-fPIC", source=LIBRARY, output="libpool.so")


def test_finds_an_unfinalised_sqlite_statement(lab):
    program = lab.build(ROOT / "examples/orders.c", *package_flags("sqlite3"))
    lab.heaptally("module", ROOT / "examples/sqlite3_stmt.ini")
    recording = track(lab, "./sqlite3_stmt.so", program)
    assert recording.stdout == "north: 2\nsouth: 0\nwest: 5\n"
    assert figures(recording, "sqlite3_stmt", "order_count") == (3, 1)
    [row] = leftovers(recording, "sqlite3_stmt")
    assert (row["function"], row["text"]) == ("order_count", "select count from orders where customer = ?")


def test_reads_a_file_for_rtrace_module_gen(module_lab, pool):
    recording = track(module_lab, "./pool.so", module_lab.build("client.c", pool, source=CLIENT))
    assert figures(recording, "conn", "run") == (3, 1)
    assert texts(recording, "conn") == ["host=second, port=443"]
    assert figures(recording, "buffer", "run") == (2, 1000)
    assert {stack[-1] for stack in recording.folded("calls", "--resource", "buffer")} == {"run"}


def test_hooks_a_library_each_time_it_is_opened(module_lab, pool):
    plugin = module_lab.build("plugin.c", "-shared", "-fPIC", pool, source=CLIENT)
    recording = track(module_lab, "./pool.so", module_lab.build("trackers/opener.c"), plugin, plugin)
    assert figures(recording, "conn")[0] == 6


@pytest.mark.parametrize("text, line, words", [
    ("[create]\nfunction = void *get(void)\nfial = 1", 3, "did you mean fail?"),
    ("[create]\n\nfunction = get", 3, "expected a C prototype"),
    ("[create]\nfunction = void *get(int)", 2, "needs a type and a name"),
    ("[create]\nfunction = void *get(const char *format, ...)", 2, "variable number"),
    ("[create]\nfunction = void get(void)", 2, "needs 'id = ...'"),
    ("[module]\n[create]\nid = rc", 2, "needs 'function = PROTOTYPE'"),
    ("[create]\nfunction = void *get(void)\nresource = other", 3, "no [resource] is named"),
    ("[create]\nfunction = void *get(void)\nid = " + "REF(" * 20, 3, "nested at most"),
    ("[create]\nfunction = void *get(void)\n\nsize = no_such_name", 4, "did not compile"),
    ("[module]\ninclude = no_such.h\n[create]\nfunction = void *get(void)", 2, "did not compile"),
])
def test_errors_name_the_line(lab, text, line, words):
    lab.write("bad.ini", text)
    result = lab.heaptally("module", "bad.ini", status=2)
    assert f"bad.ini:{line}:" in result.stderr and words in result.stderr
    assert not (lab.path / "bad.so").exists()


@pytest.mark.parametrize("source, words", [
    ("int other;", "is not a tracker"), ("unsigned heaptally_tracker[16] = {99};", "version 99")])
def test_a_library_that_is_no_tracker_is_refused(lab, source, words):
    library = lab.build("other.c", "-shared", "-fPIC", source=source, output="other.so")
    assert words in lab.heaptally("run", "--track", library, "true", status=125).stderr


def test_attach_refuses_a_tracker_that_it_would_not_load(module_lab, pool):
    with module_lab.start("cat") as process:
        result = module_lab.heaptally("attach", "--track", "./pool.so", process.pid, status=None)
    assert result.returncode and "--track knows only" in result.stderr


def test_what_a_library_makes_for_itself_can_be_left_out(lab):
    library = lab.build("handles.c", "-shared", "-fPIC", output="libhandles.so", source="""
        int handle_new(void) { static int count; return ++count; }
        void housekeeping(void) { handle_new(); }""")
    program = lab.build("user.c", library, source="""int handle_new(void); void housekeeping(void);
        int main(void) { housekeeping(); handle_new(); }""")
    for name, fail, count in (("all", "0", 2), ("outside", "internal_call", 1)):
        description = f"[create]\nfunction = int handle_new(void)\nfail = {fail}\n"
        lab.heaptally("module", lab.write(f"{name}.ini", description))
        assert figures(track(lab, f"./{name}.so", program), name, "main") == (count, count)
