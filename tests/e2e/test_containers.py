"""Each feature works in a container, or says why not and what would allow it.

Docker's profile, Yama and gVisor are imitated by programs/containers/confine.c. The slow tests use the real
gVisor too, without a network.
"""
import re
import sys

import pytest

from harness import HEAPTALLY, MIB, PROGRAMS, Lab, Recording, need
from snippets import ALL_TRACKERS, figures, library, program, said
from users import need_root

SANDBOXES = ["docker", "yama", "gvisor", pytest.param("runsc", marks=pytest.mark.slow)]
FILL = "SITE static void site_fill(int byte) { memset(malloc(32 << 20), byte, 32 << 20); }\n"
WAITER = """int main(void) {
    printf("%d\\n", getpid()), fflush(stdout);
    while (access("done", F_OK)) free(malloc(100)), usleep(1000);
}"""


class ConfinedLab(Lab):
    """Records in a sandbox. Programs are built and profiles are read outside."""

    def __init__(self, path, sandbox, prefix):
        super().__init__(path)
        self.sandbox, self.prefix = sandbox, prefix

    def inside(self, *command, **options):
        return self.run(*self.prefix, *command, **options)

    def record(self, *command, options=()):
        if self.sandbox != "runsc":
            result = self.inside(HEAPTALLY, "run", "-q", "-o", "p.tally", *options, "--", *command)
            return Recording(self, self.path / "p.tally", result)
        return self.script('"$0" run -q -o p.tally "$@"', *options, "--", *command)

    def script(self, text, *arguments):
        """Runs shell commands that leave p.tally, with heaptally as $0. gVisor keeps its files to itself."""
        text = f"{{ {text}\n}} >&2 && cat p.tally"
        result = self.inside("sh", "-c", text, HEAPTALLY, *arguments, text=False)
        recording = Recording(self, self.write("p.tally", result.stdout))
        recording.stderr = result.stderr.decode()
        return recording


@pytest.fixture(scope="module")
def confine(module_lab):
    return module_lab.build("containers/confine.c")


@pytest.fixture(params=SANDBOXES)
def confined(request, lab, confine):
    if request.param != "runsc":
        return ConfinedLab(lab.path, request.param, [confine, request.param])
    need("runsc")
    need_root()
    prefix = ["runsc", f"--root={lab.path}/runsc", "--network=none", "--ignore-cgroups", "do"]
    # The shell succeeds whatever heaptally does, so a failure is runsc's own.
    if lab.run(*prefix, "sh", "-c", '"$0" run true; exit 0', HEAPTALLY, status=None).returncode:
        pytest.skip("this runsc cannot start here, or crashes")
    return ConfinedLab(lab.path, "runsc", prefix)


def test_children_of_every_kind_of_fork_live_and_are_recorded(confined):
    recording = confined.record(confined.build("containers/forks.c"))
    assert figures(recording, "site_child") == [4, 400, 400]
    assert len(recording.report["processes"]) == 5 and recording.report["complete"]


def test_a_fork_handler_of_a_library_may_allocate(confined):
    early = library(confined, "libearly.so", """SITE static void site_handler(void) { CHECK(malloc(7)); }
        __attribute__((constructor)) static void start(void) { pthread_atfork(0, 0, site_handler); }""")
    built = program(confined, "int main(void) { int status = 0; if (fork()) wait(&status); return status; }",
                    "-Wl,--no-as-needed", early)
    assert figures(confined.record(built), "site_handler") == [1, 7, 7]


def test_resident_memory_is_measured(confined):
    recording = confined.record(program(confined, FILL + "int main(void) { site_fill(1); }"))
    if confined.sandbox == "runsc":
        assert 32 * MIB < recording.report["resident"]["peak"] < 40 * MIB
        assert "--runtime=runc" in said(recording)["no_pagemap"]
    else:
        assert recording.total("site_fill", metric="resident") == pytest.approx(32 * MIB, abs=MIB)
        assert not said(recording)


@pytest.mark.parametrize("fork, mebibytes", [("vfork", 33), ("fork", 65)])
def test_only_a_child_of_vfork_is_taken_for_its_parent(lab, confine, fork, mebibytes):
    """Without an agent and without kcmp(), the counters have to tell."""
    built = program(lab, f"""static char pages[32 << 20];
        int main(void) {{
            memset(pages, 1, sizeof pages);
            if (!{fork}()) {{
                memset(pages, 2, sizeof pages);
                while (access("p.tally", F_OK)) usleep(1000); // The first checkpoint follows many samples.
                _exit(0);
            }}
            wait(0);
        }}""", "-static")
    recording = ConfinedLab(lab.path, "docker", [confine, "docker"]).record(built)
    assert recording.report["resident"]["peak"] == pytest.approx(mebibytes * MIB, abs=2 * MIB)


def test_leaks_are_found_beside_other_threads(confined):
    recording = confined.record(program(confined, """static pthread_barrier_t holding;
        SITE static void *site_held(void *unused) {
            void *volatile block = malloc(500);
            pthread_barrier_wait(&holding);
            for (;;) pause();
        }
        SITE static void site_lost(void) { for (int i = 0; i < 10; i++) CHECK(malloc(1000)); }
        SITE static void scrub(void) { volatile char junk[4096] = { 0 }; }
        int main(void) {
            pthread_t thread;
            pthread_barrier_init(&holding, 0, 2);
            pthread_create(&thread, 0, site_held, 0);
            pthread_barrier_wait(&holding);
            site_lost(), scrub();
        }"""), options=["--leaks"])
    assert recording.total("site_lost", metric="lost") == 10_000
    assert recording.total("site_held", metric="lost") == 0


def test_scans_at_snapshots_start_no_timeout_over(confined):
    """The snapshots come faster than the timeout, which would never end if each stop renewed it."""
    recording = confined.record(program(confined, """#include <heaptally.h>\n#include <sys/epoll.h>
        static _Atomic int result = 1;
        static void *wait_once(void *unused) {
            result = epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 400);
            return 0;
        }
        int main(void) {
            alarm(30), pthread_create(&(pthread_t){ 0 }, 0, wait_once, 0);
            while (result == 1) usleep(50000), heaptally_snapshot("round");
            return result;
        }"""), options=["--leaks"])
    notes = said(recording)
    assert "leaks_disturbed" not in notes
    assert ("--runtime=runc" in notes.get("leaks_unscanned", "")) == (confined.sandbox == "runsc")


def test_pages_are_traced(confined):
    built = program(confined, FILL + "int main(void) { site_fill(1); }")
    if confined.sandbox == "runsc":
        refusal = confined.inside(HEAPTALLY, "run", "--pages", "--", built, status=125)
        assert "needs Linux 5.3" in refusal.stderr + refusal.stdout
        return
    recording = confined.record(built, options=["--pages"])
    assert recording.total("site_fill", metric="resident") == pytest.approx(32 * MIB, abs=MIB)
    note = said(recording).get("random_addresses", "")
    assert ("seccomp=unconfined" in note) == (confined.sandbox != "yama")
    assert "random_addresses" not in said(confined.record("true", options=["--pages", "--keep-aslr"]))


def test_trackers_work(confined):
    recording = confined.record(program(confined, """SITE static void site_open(void) {
            CHECK(open("/dev/null", O_RDONLY) >= 0);
            CHECK(mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
        }
        int main(void) { site_open(); }"""), options=ALL_TRACKERS)
    assert [recording.total("site_open", metric="unfreed", options=("--resource", resource))
            for resource in ("fd", "mapping")] == [1, MIB]
    assert re.search(r"^ +program \(\d+\) +(at least )?[\d.]+ Ki?B|^ +program \(\d+\) +at least \d+ B",
                     recording.text(), re.MULTILINE)


def test_pages_of_zeroes_are_found_or_said_to_be_unseen(confined):
    recording = confined.record(program(confined, FILL + "int main(void) { site_fill(0); }"),
                                options=["--track", "memory,pagemap"])
    remedy = {"yama": "ptrace_scope=0", "runsc": "--runtime=runc"}.get(confined.sandbox)
    if remedy:
        assert remedy in said(recording)["pagemap"]
    else:
        assert "pagemap" not in said(recording)
        assert "zeroes 32.0 MiB" in recording.text()


def test_functions_are_patched(confined):
    built = confined.build("program.c", PROGRAMS / "patches/pool.c",
                           source="void use_pool(void);\nint main(void) { use_pool(); return 0; }")
    assert figures(confined.record(built, options=["--wrap-prefix", "pool_"]), "use_pool") == [4, 4321, 300]


def test_ctl_reaches_the_recording(confined):
    recording = confined.script("""
        "$0" run -q -o p.tally -- "$1" | { read pid; "$0" ctl $pid snapshot here; touch done; }
        """, program(confined, WAITER))
    assert "here" in recording.text()


def test_attach_works_or_names_the_switch(confined):
    result = confined.inside("sh", "-c", """
        { "$1"; echo "program: $?" >&2; } | { read pid; "$0" attach --for 200ms -o p.tally $pid; touch done; }
        """, HEAPTALLY, program(confined, WAITER))
    output = result.stdout + result.stderr
    assert "program: 0" in output
    expected = {"docker": "Saved p.tally", "yama": "ptrace_scope"}.get(confined.sandbox, "use heaptally run")
    assert expected in output


def test_doctor_forks_and_names_the_limit(confined):
    output = confined.inside(HEAPTALLY, "doctor").stdout
    assert re.search("^ok +trial +a program that forks", output, re.MULTILINE)
    limit = {"docker": "kernel .*seccomp=unconfined", "yama": "ptrace .*children only",
             "gvisor": "kernel .*MADV_WIPEONFORK", "runsc": "kernel .*no pagemap"}[confined.sandbox]
    assert re.search(f"^limited +{limit}", output, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("confined", ["runsc"], indirect=True)
def test_another_user_cannot_steer_under_gvisor(confined):
    """There SO_PEERCRED calls every caller the collector's own user."""
    script = """import ctypes, os, time
os.setgid(65534); os.setuid(65534); ctypes.CDLL(None).prctl(4, 1)  # Its new user may read its maps.
print(os.getpid(), flush=True)
while not os.path.exists("/dev/shm/done"): time.sleep(0.01)"""
    recording = confined.script("""cp "$0" /dev/shm/heaptally
        "$0" run -q -o p.tally -- "$1" -c "$2" | { read pid; cd /dev/shm
            setpriv --reuid=65534 --regid=65534 --clear-groups ./heaptally ctl $pid stop; touch done; }
        """, sys.executable, script)
    assert "only the user who started" in recording.stderr
