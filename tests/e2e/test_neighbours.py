"""Others that hook, preload or unwind in the same process."""
import re

import pytest

from harness import BUILD, MIB
from snippets import ALL_TRACKERS, ONE_BLOCK, figures, library, program, said

AGENT = BUILD / "lib/heaptally/libheaptally.so"


def test_the_agent_shares_no_name_and_little_tls(lab):
    symbols = [line.split()[-2:] for line in lab.run("nm", "-D", AGENT).stdout.splitlines()]
    libc = lab.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    standard = set(re.findall(r"(\w+)@", lab.run("nm", "-D", "--defined-only", libc).stdout))
    # GNU ld lists the bounds of a section even if they are hidden, but the loader binds nothing to those.
    hidden = re.findall(r" HIDDEN +\d+ (\w+)", lab.run("readelf", "-W", "--dyn-syms", AGENT).stdout)
    exported = {name for kind, name in symbols if kind not in "Uw" and name not in hidden}
    assert "malloc" in exported
    assert {name for name in exported - standard if not name.startswith(("heaptally_", "malt"))} <= {
        "__asan_default_options", "__gmon_start__"}
    imported = " ".join(name for kind, name in symbols if kind == "U")
    assert not re.search(r"__tls_get_addr|\bdl|unw|printf|pthread_(create|mutex)", imported, re.I)
    assert not re.search(r"%[yz]mm|\t(popcnt|lzcnt|shlx) ", lab.run("objdump", "-d", AGENT).stdout)
    assert int(re.search(r"TLS(?: +\w+){4} +(\w+)", lab.run("readelf", "-lW", AGENT).stdout)[1], 16) <= 64


def test_a_programs_own_unwinder_is_never_called(lab):
    names = "_Unwind_Backtrace _Unwind_Find_FDE unw_backtrace backtrace dl_iterate_phdr dladdr dlsym".split()
    traps = "".join(f'void trap_{name}(void) __asm__("{name}"); void trap_{name}(void) {{ abort(); }}\n'
                    for name in names)
    recording = lab.record(program(lab, traps + ONE_BLOCK + "int main(void) { site_one(); }", "-rdynamic"))
    assert recording.total("_start", "main", "site_one") == 100


@pytest.mark.parametrize("options", [[], ["--sample", "1"]])
def test_another_preload_still_sees_every_call_also_in_children(lab, options):
    other = library(lab, "other.so", """int seen;
        static void *(*next)(size_t);
        void *malloc(size_t size) {
            if (!next) next = dlsym(RTLD_NEXT, "malloc");
            return seen += size == 100, next(size);
        }
        void *calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }
        __attribute__((constructor)) static void site_early(void) { CHECK(calloc(7, 11)); }""")
    built = program(lab, ONE_BLOCK + """extern int seen __attribute__((weak));
        int main(void) { site_one(); CHECK(&seen && seen == 1); }""", "-fPIC")
    recording = lab.record("env", f"LD_PRELOAD={other}", built, options=options)
    assert figures(recording, "main", "site_one") == [1, 100, 100]
    assert figures(recording, "site_early") == [1, 77, 77]


def test_wrappers_of_string_functions_may_allocate(lab):
    wrappers = "".join(f"""void *wrap_{name}(void *a, void *b, void *c) __asm__("{name}");
        void *wrap_{name}(void *a, void *b, void *c) {{
            free(malloc(1));
            return ((__typeof__(wrap_{name}) *)dlsym(RTLD_NEXT, "{name}"))(a, b, c);
        }}""" for name in "strcmp strncmp strlen strnlen strrchr strchr memcmp memcpy memset".split())
    built = program(lab, wrappers + ONE_BLOCK + "int main(void) { site_one(); }", "-rdynamic")
    assert figures(lab.record(built), "main", "site_one") == [1, 100, 100]


def test_of_two_preload_variables_the_last_counts(lab):
    library(lab, "other.so", "int is_loaded;")
    recording = lab.record(program(lab, ONE_BLOCK + """int main(int count, char **words) {
        char *ours, *address;
        CHECK(asprintf(&ours, "LD_PRELOAD=%s", getenv("LD_PRELOAD")) > 0);
        CHECK(asprintf(&address, "HEAPTALLY_COLLECTOR=%s", getenv("HEAPTALLY_COLLECTOR")) > 0);
        if (count == 1)
            execle(*words, "", "", NULL, (char *[]){ ours, address, "LD_PRELOAD=./other.so", NULL });
        CHECK(dlsym(RTLD_DEFAULT, "is_loaded"));
        site_one();
    }"""))
    assert recording.total("site_one") == 100


@pytest.mark.parametrize("options", [[], ["--sample", "1"]])
def test_glibcs_debugging_malloc_stays_in_charge(lab, options):
    """It defines only hidden versions of its symbols, which the loader binds and dlsym() does not."""
    built = program(lab, """#include <malloc.h>
        #include <mcheck.h>
        int main(void) { mtrace(); CHECK(malloc_usable_size(malloc(100)) == 100); }""")
    command = ["env", "LD_PRELOAD=libc_malloc_debug.so.0", "MALLOC_CHECK_=3", "MALLOC_TRACE=trace", built]
    if lab.run(*command, status=None).stderr:
        pytest.skip("this glibc has no such library")
    recording = lab.record(*command, options=options)
    assert " 0x64\n" in (lab.path / "trace").read_text()
    assert 100 in recording.folded().through("main").values()


@pytest.mark.parametrize("flags, kind, bytes_seen", [
    ("-fsanitize=leak", "sanitizer", 100), ("-fsanitize=address -static-libasan", "own_malloc", 0)])
def test_a_sanitizer_is_named_and_still_finds_its_leak(lab, flags, kind, bytes_seen):
    built = program(lab, ONE_BLOCK + "int main(void) { for (int i = 0; i < 9; i++) site_one(); }",
                    *flags.split())
    alone = lab.run(built, status=None)
    if "detected memory leaks" not in alone.stderr:
        pytest.skip("the sanitizer cannot run here")
    recording = lab.record(built, status=alone.returncode)
    assert "detected memory leaks" in recording.stderr
    assert recording.total("site_one") == 9 * bytes_seen and kind in said(recording)


def test_an_audit_library_is_named(lab):
    auditor = library(lab, "audit.so", "unsigned la_version(unsigned version) { return version; }")
    built = program(lab, ONE_BLOCK + "int main(void) { site_one(); }")
    recording = lab.record("env", f"LD_AUDIT={auditor}", built, options=ALL_TRACKERS)
    assert recording.total("main", "site_one") == 100 and "audit" in said(recording)["dlmopen"]


MAP_AND_FREE = """static int releases;
    static void *volatile watched;
    // glibc also unmaps up to 64 MiB when one of the transport's threads gets its arena.
    static void note_release(void *start, size_t bytes) {
        if (bytes >= 40 << 20 && (size_t)watched - (size_t)start < bytes)
            releases++;
    }
    SITE void *site_map(void) { return mmap(0, 40 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
    SITE void site_heap(void) { free(watched = malloc(40 << 20)); }
    static void work(void) {
        munmap(watched = site_map(), 40 << 20);
        watched = 0;
        CHECK(releases == 1);
        site_heap();
        watched = 0;
        CHECK(releases == 2);
    }
"""
UCX = MAP_AND_FREE + """#include <ucm/api/ucm.h>
    static void count(ucm_event_type_t type, ucm_event_t *event, void *unused) {
        note_release(event->vm_unmapped.address, event->vm_unmapped.size);
    }
    int main(void) { CHECK(ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, count, 0) == UCS_OK); work(); }"""
OPEN_MPI = MAP_AND_FREE + """extern char opal_memory_base_framework[];
    int opal_init_util(int *, char ***), mca_base_framework_open(void *, int);
    int opal_mem_hooks_init(void), opal_mem_hooks_register_release(void *, void *);
    int main(void) {
        CHECK(opal_init_util(0, 0) == 0 && opal_mem_hooks_init() == 0);
        CHECK(mca_base_framework_open(opal_memory_base_framework, 0) == 0);
        CHECK(opal_mem_hooks_register_release(note_release, 0) == 0);
        work();
    }"""


def transport(lab, source, *libraries):
    for name in libraries:
        if "/" not in lab.run("gcc", f"-print-file-name=lib{name}.so").stdout:
            pytest.skip(f"needs lib{name}")
    return program(lab, source, *(f"-l{name}" for name in libraries))


@pytest.mark.parametrize("source, libraries", [(UCX, ["ucm", "ucs"]), (OPEN_MPI, ["open-pal"])],
                         ids=["UCX", "Open MPI"])
def test_an_mpi_transport_still_learns_of_every_release(lab, source, libraries):
    built = transport(lab, source, *libraries)
    lab.run(built)
    assert figures(lab.record(built), "site_heap") == [1, 40 * MIB, 0]
    recording = lab.record(built, options=ALL_TRACKERS)
    assert [recording.total("site_map", metric=metric, options=["--resource", "mapping"])
            for metric in ("bytes", "unfreed")] == [40 * MIB, 0]


def test_a_library_that_takes_over_the_imports_of_malloc_is_named(lab):
    built = transport(lab, UCX, "ucm", "ucs")
    if lab.run("pkg-config", "--atleast-version=1.18", "ucx", status=None).returncode == 0:
        pytest.skip("in this mode, UCX 1.18 and 1.23 deadlock even without heaptally")
    recording = lab.record(built, env={"UCX_MEM_MMAP_HOOK_MODE": "reloc"})
    assert "libucm" in said(recording)["rebound"]
