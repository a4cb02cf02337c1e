"""--track: resources other than the heap, each against the real kernel object or library."""
import os
import subprocess

import pytest

from harness import need

ALL_TRACKERS = "memory,file,shmposix,shmsysv,gobject,qobject,memtransfer,thread"


def figures(recording, resource, *path):
    """How many were created below these frames, and how many of those were never released."""
    return tuple(recording.total(*path, metric=metric, options=("--resource", resource))
                 for metric in ("calls", "unfreed"))


def track(lab, trackers, *command, **options):
    return lab.record(*command, options=["--track", trackers], **options)


def leftovers(recording, resource, **wanted):
    return [row for row in recording.json("--resource", resource)["leftovers"]
            if wanted.items() <= row.items()]


def texts(recording, resource, **wanted):
    return sorted(row["text"] for row in leftovers(recording, resource, **wanted))


def package_flags(package):
    need("pkg-config")
    result = subprocess.run(["pkg-config", "--cflags", "--libs", package], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"needs {package}")
    return result.stdout.split()


def linked_or_opened(lab, how, source, *flags):
    """The command that runs `source`, whose libraries are there from the start or come later."""
    if how == "linked":
        return [lab.build(source, *flags)]
    library = lab.build(source, "-shared", "-fPIC", "-Wl,-z,nodelete", *flags, output="plugin.so")
    return [lab.build("trackers/opener.c"), library]


@pytest.fixture(scope="module")
def files(module_lab):
    return track(module_lab, "memory,file", module_lab.build("trackers/files.c"))


@pytest.mark.parametrize("function, expected", [
    ("paths", (3, 1)), ("copies", (3, 1)), ("pass_descriptors", (4, 2)), ("receive", (2, 2)),
    ("streams", (4, 1)), ("folders", (2, 1)), ("before_vfork", (1, 1))])
def test_descriptors_are_counted(files, function, expected):
    assert figures(files, "fd", function) == expected


def test_descriptors_of_newer_system_calls_are_counted(files):
    supported = sum(int(word) for word in files.stdout.split()[:2])
    assert figures(files, "fd", "newer_calls") == (3 + supported, 1 + supported)


def test_streams_are_counted(files):
    assert figures(files, "fp", "streams") == (4, 1)
    assert texts(files, "fp", function="streams") == ["/dev/zero (read)"]


def test_open_descriptors_are_listed_with_path_or_address(files):
    assert texts(files, "fd", function="paths") == [f"{files.lab.path}/kept.log (write, append)"]
    assert texts(files, "fd", function="serve") == [f"TCP socket 127.0.0.1:{files.stdout.split()[2]}"]
    assert "kept.log (write, append)" in files.text()


def test_descriptors_are_reconciled_with_the_kernel(files):
    pid = files.report["processes"][0]["pid"]
    assert [row["id"] for row in leftovers(files, "fd", kind="inherited", pid=pid)] == ["0", "1", "2"]
    assert [row["id"] for row in leftovers(files, "fd", kind="unseen")] == ["300"]
    assert figures(files, "fd", "behind_its_back") == (1, 0)
    assert "1 more opened unseen" in files.text()


def test_a_forked_child_inherits_even_what_was_opened_unseen(lab):
    program = lab.build(source="""
        #include <fcntl.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            syscall(SYS_fcntl, 0, F_DUPFD, 9);
            if (fork())
                wait(NULL);
        }""")
    recording = track(lab, "file", program)
    assert sorted(row["kind"] for row in leftovers(recording, "fd", id="9")) == ["inherited", "unseen"]
    assert "No heap" not in recording.text()


@pytest.mark.parametrize("ending", ["return 0", "raise(SIGKILL)"])
def test_a_program_that_ran_out_of_descriptors_is_explained(lab, ending):
    program = lab.build(source="""
        #include <fcntl.h>
        #include <signal.h>
        #include <sys/resource.h>
        int main(void) {
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 50});
            while (open("/dev/null", O_RDONLY) >= 0) {}
            %s;
        }""" % ending)
    recording = track(lab, "file", program, status=None)
    [row] = leftovers(recording, "fd", kind="created")
    assert (row["text"], row["count"], row["function"]) == ("/dev/null (read)", 47, "main")


def test_a_segment_lives_until_it_is_removed_and_detached(lab):
    recording = track(lab, "shmsysv", lab.build("trackers/segments.c"))
    lab.run("ipcrm", "-m", recording.stdout.strip())
    assert figures(recording, "segment", "removed_while_attached") == (1, 0)
    for mark, size in ("removed", 4096), ("detached", 0):
        assert recording.total(metric="live", options=("--resource", "segment", "--at", mark)) == size
    assert figures(recording, "segment", "removed_by_child") == (1, 0)
    assert figures(recording, "segment", "attached_to_the_end") == (1, 0)
    assert figures(recording, "address", "attached_to_the_end") == (1, 12288)
    assert figures(recording, "segment", "left_behind") == (1, 20000)
    [row] = leftovers(recording, "segment")
    assert (row["id"], row["kind"]) == (recording.stdout.strip(), "left_behind")


def test_posix_shared_memory_and_its_mappings(lab):
    name = f"heaptally-test-{os.getpid()}"
    page = os.sysconf("SC_PAGESIZE")
    recording = track(lab, "shmposix,mapping", lab.build("trackers/objects.c"), f"/{name}")
    os.unlink(f"/dev/shm/{name}")
    assert figures(recording, "pshmobj", "removed") == (1, 0)
    assert figures(recording, "pshmfd", "removed") == (1, 0)
    assert figures(recording, "pshmobj", "left_behind") == (1, 1)
    assert figures(recording, "pshmfd", "left_behind") == (2, 1)
    assert figures(recording, "pshmmap", "left_behind") == (1, 3 * page)
    assert figures(recording, "fshmmap", "other_mappings") == (1, 100)
    assert figures(recording, "shmmap", "other_mappings") == (2, 8 * page)
    assert figures(recording, "mapping", "left_behind") == (1, 3 * page)
    assert texts(recording, "pshmobj", kind="left_behind") == [f"/dev/shm/{name}"]


@pytest.mark.parametrize("how", ["linked", "opened"])
def test_gobjects_by_type_with_their_references(lab, how):
    command = linked_or_opened(lab, how, "trackers/gobjects.c", *package_flags("gobject-2.0"))
    recording = track(lab, "gobject", *command)
    assert figures(recording, "gobject", "released") == (4, 0)
    assert figures(recording, "gobject", "kept") == (2, 200 + 24)
    assert texts(recording, "gobject") == ["GObject, 1 reference", "Widget, 2 references"]
    assert "GSignalGroup" in recording.text("--resource", "gobject")


@pytest.mark.parametrize("version, how", [(5, "linked"), (6, "linked"), (6, "opened")])
def test_qobjects_by_class(lab, version, how):
    library = f"libQt{version}Core.so.{version}"
    if not os.path.isabs(lab.run("g++", f"-print-file-name={library}").stdout):
        pytest.skip(f"needs {library}")
    recording = track(lab, "qobject", *linked_or_opened(lab, how, "trackers/qobjects.cpp", f"-l:{library}"))
    assert figures(recording, "qobject", "released") == (2, 0)
    assert figures(recording, "qobject", "kept") == (2, 2)
    assert {"QTimer", "shop::Basket"} <= set(texts(recording, "qobject"))


def test_bytes_copied_or_set(lab):
    recording = track(lab, "memtransfer", lab.build("trackers/transfers.c"))
    assert figures(recording, "memtransfer", "blocks") == (13, 0)
    assert recording.total("blocks", options=("--resource", "memtransfer")) == 10234
    assert recording.total("strings", options=("--resource", "memtransfer")) == 12 + 5 + 12 + 12
    assert recording.json("--resource", "memtransfer")["selection"]["metric"] == "bytes"
    refused = lab.heaptally("report", recording.path, "--resource", "memtransfer", "--at", "end", status=2)
    assert "only events" in refused.stderr


def test_a_resource_without_a_size_is_not_given_in_bytes(lab):
    program = lab.build(source='#include <fcntl.h>\nint main(void) { return open("/", O_RDONLY) < 0; }')
    text = track(lab, "file", program).text("--resource", "fd", "--show", "sites,blocks,threads")
    assert "never freed" in text and "bytes" not in text and " B " not in text


def test_all_trackers_leave_a_real_program_as_it_is(lab):
    script = lab.write("work.py", """if True:
        import hashlib, multiprocessing.pool, os, sqlite3, subprocess
        with multiprocessing.pool.ThreadPool(3) as pool:
            print(pool.map(lambda n: hashlib.sha1(b"x" * n).hexdigest(), range(5)))
        print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchall())
        print(subprocess.run("seq 1000 | sort -r | head -3", shell=True, capture_output=True).stdout)
        print(os.open("/dev/null", os.O_RDONLY))""")
    recording = track(lab, ALL_TRACKERS, "/usr/bin/python3", script)
    assert recording.stdout == lab.run("/usr/bin/python3", script).stdout
    assert recording.report["complete"]
    assert not leftovers(recording, "fd", kind="unseen")


def test_threads_never_joined_or_detached(lab):
    recording = track(lab, "thread", lab.build("trackers/threads.c"))
    assert figures(recording, "thread", "joined") == (6, 0)
    assert figures(recording, "thread", "self_detached") == (100, 0)
    assert figures(recording, "thread", "born_detached") == (0, 0)
    assert figures(recording, "thread", "forgotten") == (2, 2)
    assert recording.report["heap"]["calls"] == 0


def test_a_mistyped_tracker_is_refused(lab):
    result = lab.heaptally("run", "--track", "memory,thred", "true", status=125)
    assert "did you mean thread?" in result.stderr
    assert "neither joined nor detached" in lab.heaptally("run", "--track", "list").stdout


def test_a_pool_shows_as_its_objects_and_each_byte_counts_once(lab):
    program = lab.build("trackers/arena.c")
    lab.run(program)
    recording = lab.record(program)
    assert recording.report["heap"]["peak"] == 100005
    assert recording.report["contradictions"] == 0
    live = {mark: recording.folded("live", "--at", mark) for mark in ("full", "used", "closed")}
    assert (live["full"].total(), live["full"].total("scratch", "arena_take")) == (100005, 100000)
    assert (live["used"].total(), live["used"].total("nodes")) == (35, 30)
    assert live["closed"].total() == 5
    assert figures(recording, "pool", "arena_open") == (1, 0)


@pytest.mark.parametrize("trackers", ["thread", "thread,stack"])
def test_a_thread_may_reuse_the_place_of_its_handle(lab, trackers):
    program = lab.build(source="""#include <pthread.h>
        #include <semaphore.h>
        static sem_t done;
        static void *job(void *place) {
            *(pthread_t *)place = 7; pthread_detach(pthread_self()); sem_post(&done); return 0;
        }
        int main(void) {
            static pthread_t handle;
            sem_init(&done, 0, 0);
            for (int i = 0; i < 1000; i++) { pthread_create(&handle, 0, job, &handle); sem_wait(&done); }
            return 0;
        }""")
    assert figures(track(lab, trackers, program), "thread", "main") == (1000, 0)


@pytest.mark.parametrize("trackers", ["shmposix", "shmposix,file"])
def test_a_shared_objects_descriptor_may_end_without_close(lab, trackers):
    program = lab.build(source="""#include <fcntl.h>
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int count, char **names) {
            dup2(0, shm_open(names[count - 1], O_CREAT | O_RDWR, 0600));
            fclose(fdopen(shm_open(names[count - 1], O_RDWR, 0), "r"));
            return shm_unlink(names[count - 1]);
        }""")
    assert figures(track(lab, trackers, program, f"/heaptally-{os.getpid()}"), "pshmfd", "main") == (2, 0)
