"""Processes whose entries in /proc are not the usual ones."""
import os
import re
import signal

import pytest

from harness import HEAPTALLY, MIB, Recording
from serving import collector_of
from snippets import library, ordinary_lab, program, said  # noqa: F401

FILL = "SITE static void site_fill(void) { memset(malloc(40 << 20), 1, 40 << 20); }\n"


def near(mebibytes):
    return pytest.approx(mebibytes * MIB, abs=3 * MIB)


def in_namespace(lab, *flags):
    if lab.run("unshare", *flags, "true", status=None).returncode:
        pytest.skip("this machine allows no such namespaces")
    return ["unshare", *flags]


@pytest.mark.parametrize("options", [[], ["--pages"]])
def test_the_first_thread_may_end_before_the_peak(lab, options):
    recording = lab.record(program(lab, FILL + """
        static void *work(void *first) {
            pthread_join((pthread_t)first, 0);
            while (access("/proc/self/exe", F_OK) == 0) usleep(1000);
            site_fill();
            exit(0);
        }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, work, (void *)pthread_self());
                         pthread_exit(0); }"""), options=options)
    assert recording.report["resident"]["peak"] == near(41)
    assert options or recording.total("site_fill", metric="resident") == near(40)


@pytest.mark.parametrize("options", [[], ["--pages"], ["--leaks"]])
def test_a_name_may_look_like_other_fields(lab, options):
    recording = lab.record(program(lab, FILL + r"""#include <sys/prctl.h>
        static void *idle(void *name) { prctl(PR_SET_NAME, name); pause(); return 0; }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, idle, "a) Z (b");
            prctl(PR_SET_NAME, "\nVmPeak:\t) Z 1");
            site_fill();
        }"""), options=options)
    assert recording.report["resident"]["peak"] == near(41) and set(said(recording)) <= {"heap_untracked"}


def test_thousands_of_groups_hide_nothing(lab):
    if os.geteuid():
        pytest.skip("only root can join groups")
    recording = lab.record(program(lab, FILL + """#include <grp.h>
        int main(void) {
            static gid_t groups[5000];
            for (int i = 0; i < 5000; i++) groups[i] = 60000 + i;
            CHECK(setgroups(5000, groups) == 0);
            site_fill();
        }"""))
    assert recording.total("site_fill", metric="resident") == near(40)


@pytest.mark.parametrize("toucher", ["getpid()", "!fork()"])
def test_write_only_mappings_are_not_taken_for_the_agents(lab, toucher):
    recording = lab.record(program(lab, f"""int main(void) {{
        char *pages = mmap(0, 40 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if ({toucher}) memset(pages, 1, 40 << 20);
        wait(0);
    }}"""))
    assert recording.report["resident"]["peak"] == near(41) and "write_only" in said(recording)


def test_one_write_only_page_is_not_worth_a_note(lab):
    built = program(lab, "int main(void) { mmap(0, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }")
    assert not said(lab.record(built))


UNDUMPABLE = FILL + """#include <sys/prctl.h>
    int main(void) { prctl(PR_SET_DUMPABLE, 0); site_fill(); }"""


def test_an_undumpable_process_is_counted_and_named(ordinary_lab):  # noqa: F811
    recording = ordinary_lab.record(program(ordinary_lab, UNDUMPABLE))
    assert recording.total("main", "site_fill") == 40 * MIB
    assert recording.report["resident"]["peak"] == near(41)
    assert "undumpable" in said(recording)["hidden"]


def test_a_process_behind_hidepid_is_recorded_and_named(ordinary_lab):  # noqa: F811
    script = 'mount -t proc -o hidepid=2 proc /proc && "$@"'
    prefix = [*in_namespace(ordinary_lab, "-mpf"), "sh", "-c", script, "-"]
    recording = ordinary_lab.record(program(ordinary_lab, UNDUMPABLE), prefix=prefix)
    assert recording.total("main", "site_fill") == 40 * MIB
    assert "hidepid" in said(recording)["hidden"]


def test_the_proc_of_another_namespace_is_refused(lab):
    result = lab.run(*in_namespace(lab, "-Urpf"), HEAPTALLY, "run", "--", "touch", "ran", status=125)
    assert "another PID namespace" in result.stderr and not (lab.path / "ran").exists()


@pytest.mark.parametrize("options", [[], ["--pages"]])
def test_a_path_means_the_file_that_the_process_sees(lab, options):
    for folder in "inside", "outside":
        (lab.path / folder).mkdir()
        program(lab, f"""#include <heaptally.h>
            SITE void site_{folder}(void) {{ CHECK(malloc(1 << 20)); }}
            int main(void) {{
                site_{folder}();
                heaptally_snapshot("opened");
                while (access("1.tally", F_OK)) usleep(1000); // By then the collector has opened the files.
            }}""",
                output=f"{folder}/program")
    script = "mount --bind inside outside && outside/program"
    recording = lab.record(*in_namespace(lab, "-Urm"), "sh", "-c", script, options=options)
    assert recording.total("site_outside") == 0
    assert recording.total("site_inside") >= MIB


@pytest.mark.skipif(not os.path.exists("/sys/kernel/mm/transparent_hugepage"), reason="needs huge pages")
def test_the_agents_memory_takes_no_huge_pages(lab):
    areas = lab.record("cat", "/proc/self/smaps").stdout
    flags = re.findall(r" -w-p .*?^VmFlags:(.*?)$", areas, re.MULTILINE | re.DOTALL)
    assert flags and all("nh" in line.split() for line in flags)


def test_pages_from_hugetlbfs_are_named(lab):
    recording = lab.record(program(lab, """int main(void) {
        char *page = mmap(0, 2 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);
        return page == MAP_FAILED ? 77 : (*page = 0); }"""), status=None)
    if recording.returncode == 77:
        pytest.skip("this machine has reserved no huge pages")
    assert "hugetlbfs" in said(recording)["hugetlb"]


@pytest.mark.parametrize("cpus, is_believed", [(2, True), (256, False)])
def test_the_high_water_mark_is_doubted_as_far_as_the_counters_can_lag(lab, cpus, is_believed):
    """The spike passes while the collector is stopped, so only the kernel's mark tells of it."""
    built = program(lab, """static void *idle(void *unused) { pause(); return 0; }
        int main(void) {
            for (int i = 0; i < 15; i++) pthread_create(&(pthread_t){ 0 }, 0, idle, 0);
            puts("ready"), fflush(stdout), getchar();
            int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
            munmap(mmap(0, 20 << 20, PROT_WRITE, flags, -1, 0), 20 << 20);
            puts("done"), fflush(stdout), getchar();
        }""", "-static")
    lab.write("online", f"0-{cpus - 1}\n")
    script = 'mount --bind online /sys/devices/system/cpu/online && exec "$0" run -q -o p.tally -- "$1"'
    with lab.start(*in_namespace(lab, "-Urm"), "sh", "-c", script, HEAPTALLY, built) as child:
        assert child.stdout.readline() == "ready\n"
        collector = collector_of(child)
        lab.heaptally("ctl", collector, "snapshot")
        os.kill(collector, signal.SIGSTOP)
        print(file=child.stdin, flush=True)
        assert child.stdout.readline() == "done\n"
        os.kill(collector, signal.SIGCONT)
        lab.heaptally("ctl", collector, "snapshot")
        child.communicate()
    recording = Recording(lab, lab.path / "p.tally")
    assert (recording.report["resident"]["peak"] > 20 * MIB) == is_believed
    assert ("counter_lag" in said(recording)) != is_believed
