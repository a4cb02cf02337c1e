"""Another user of the machine can neither feed, read nor steer a recording or its web view."""
import contextlib
import os
import pwd
import re
import stat
from pathlib import Path

import pytest

from harness import BUILD, TIME_LIMIT_S, Recording
from serving import collector_of, program_of, wait_for
from users import OWNER, STRANGER, as_user, need_root, shared_lab

PYTHON = "/usr/bin/python3"
#: Passes a connection on to the collector as the owner's own tools would make it, and shows the answer.
RELAY = """import socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as endpoint:
    endpoint.connect(sys.argv[1].replace("@", "\\0"))
    endpoint.send(bytes.fromhex(sys.argv[2]))
    answer, descriptors, _, _ = socket.recv_fds(endpoint, 8192, 1)
    print(len(descriptors), answer)"""
#: Takes a socket's name, and gives each caller an empty welcome with some shared memory.
IMPOSTOR = """import os, socket, sys
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as endpoint:
    endpoint.bind("\\0" + sys.argv[1])
    endpoint.listen()
    memory = os.memfd_create("impostor")
    os.ftruncate(memory, 1 << 32)
    print("ready", flush=True)
    while caller := endpoint.accept()[0]:
        print(caller.recv(8192).hex(), flush=True)
        try:
            socket.send_fds(caller, [bytes(4096)], [memory])
        except OSError:
            pass
        caller.close()"""


@pytest.fixture
def lab():
    need_root()
    with shared_lab() as lab:
        yield lab


@contextlib.contextmanager
def recording(lab, *options):
    """The owner's. Yields the launcher, and the parts of the collector's address."""
    with lab.start(lab.command, "run", "-q", "-o", "p.tally", *options, "--", "sh", "-c",
                   "echo $HEAPTALLY_COLLECTOR; read line; :", umask=0, **as_user(OWNER)) as launcher:
        yield launcher, launcher.stdout.readline().strip().split(":")
        launcher.communicate("\n", TIME_LIMIT_S)
        assert launcher.returncode == 0


def wire_version():
    header = (Path(__file__).parents[2] / "src/wire/shared.h").read_text()
    return int(re.search(r"WIRE_VERSION = (\d+)", header)[1]).to_bytes(4, "little")


def test_a_stranger_gets_no_shared_memory(lab):
    with recording(lab) as (_, (secrets, _, path)):
        def knock(name, token):
            hello = wire_version() + token.encode()
            return lab.run(PYTHON, "-c", RELAY, name, hello.hex(), **as_user(STRANGER)).stdout

        for name in path, f"@{path}":
            assert knock(name, "0" * 16) == "0 b''\n"
            assert knock(name, secrets[:16]).startswith("1 ")  # As a process that has changed its user.
        assert not Path(path).parent.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH)
        assert re.fullmatch(r"heaptally-[0-9a-f]{16}", Path(path).parent.name)
    assert not Path(path).parent.exists()


def test_a_stranger_can_neither_steer_nor_watch(lab):
    with recording(lab) as (launcher, (_, _, path)):
        for pid in launcher.pid, program_of(launcher), collector_of(launcher):
            assert "another user" in lab.heaptally("ctl", pid, "stop", status=2, **as_user(STRANGER)).stderr
        # Those fail to find the socket. So take the very request that the owner's command sends.
        with lab.start(PYTHON, "-c", IMPOSTOR, f"{path}-mock", **as_user(OWNER)) as mock:
            mock.stdout.readline()
            decoy = ("import mmap, os, sys; file = os.memfd_create(sys.argv[1]); os.ftruncate(file, 1); "
                     "kept = mmap.mmap(file, 1); print(flush=True); input()")
            name = re.search(r"/memfd:(\S+)", Path(f"/proc/{program_of(launcher)}/maps").read_text())[1]
            with lab.start(PYTHON, "-c", decoy, f"{name}-mock", **as_user(OWNER)) as process:
                process.stdout.readline()
                lab.heaptally("ctl", process.pid, "mark", "relayed", status=None, **as_user(OWNER))
            request = next(filter(None, map(str.strip, mock.stdout)))  # Its first connection is empty.
        assert "only the user" in lab.run(PYTHON, "-c", RELAY, path, request, **as_user(STRANGER)).stdout
        assert "p.tally" in lab.run(PYTHON, "-c", RELAY, path, request, **as_user(OWNER)).stdout
    assert Recording(lab, lab.path / "p.tally").text("--json").count('"relayed"') == 1


def test_nobody_can_pose_as_a_collector_that_has_gone(lab):
    with recording(lab) as (_, address):
        pass
    late = {"HEAPTALLY_COLLECTOR": ":".join(address),
            "LD_PRELOAD": lab.command.parents[1] / "lib/heaptally/libheaptally.so"}
    # In a user namespace every other user has the id of nobody, so that one is the hardest to tell.
    for uid in STRANGER, pwd.getpwnam("nobody").pw_uid:
        with lab.start(PYTHON, "-c", IMPOSTOR, address[2], **as_user(uid)) as impostor:
            impostor.stdout.readline()
            maps = lab.run("cat", "/proc/self/maps", env=late, **as_user(OWNER)).stdout
            assert "libheaptally" in maps and "impostor" not in maps


def test_profiles_and_logs_are_private_whatever_the_umask(lab):
    with recording(lab, "--log"):
        pass
    lab.heaptally("symbolize", "p.tally", "-o", "named.tally", umask=0, **as_user(OWNER))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in lab.path.iterdir()}
    assert modes == {"p.tally": 0o600, "p.tlog": 0o600, "named.tally": 0o600}
    assert "Permission denied" in lab.heaptally("report", "p.tally", status=2, **as_user(STRANGER)).stderr


@pytest.mark.parametrize("victim", [0, OWNER])
@pytest.mark.parametrize("name", ["p.tally", "p.tlog"])
@pytest.mark.parametrize("plant", ["touch", "mkfifo", "ln -s precious"])
def test_what_a_stranger_has_put_in_the_way_is_refused(lab, plant, name, victim):
    precious = lab.write("precious", "untouched")
    os.chown(precious, victim, victim)
    lab.run(*plant.split(), name, umask=0, **as_user(STRANGER))
    result = lab.heaptally("run", "-o", "p.tally", "--log", "echo", "ran", status=125, **as_user(victim))
    assert result.stdout == "" and f"{name}: another user" in result.stderr
    assert precious.read_text() == "untouched"


def test_a_front_end_does_not_follow_a_strangers_link(lab):
    lab.heaptally("run", "-q", "-o", "p.tally", "true")
    trace = lab.write("trace", lab.heaptally("export", "p.tally", "--format", "rtrace").stdout)
    lab.run("ln", "-s", "precious", "out", **as_user(STRANGER))
    assert "another user" in lab.heaptally("sp-rtrace-resolve", "-i", trace, "-o", "out", status=None).stderr
    assert not (lab.path / "precious").exists()


def test_a_strangers_profile_is_not_taken_for_the_newest(lab):
    for uid in OWNER, STRANGER:
        lab.heaptally("run", "-q", "-o", f"{uid}.tally", "--", "true", **as_user(uid))
    (lab.path / f"{STRANGER}.tally").chmod(0o644)
    assert f"reading {OWNER}.tally" in lab.heaptally("report", **as_user(OWNER)).stderr


def test_a_stranger_cannot_use_the_address_on_the_browsers_command_line(lab):
    if "HEAPTALLY_WEB:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("this build has no web view")

    def status(uid, address):
        script = ("import http.client, sys; _, _, host, path = sys.argv[1].split('/', 3); "
                  "page = http.client.HTTPConnection(host); page.request('GET', '/' + path); "
                  "print(page.getresponse().status)")
        return int(lab.run(PYTHON, "-c", script, address, **as_user(uid)).stdout)

    lab.heaptally("run", "-q", "-o", "p.tally", "--", "true", **as_user(OWNER))
    browser = lab.write("browser", '#!/bin/sh\necho "$1" > part && mv part opened\n')
    browser.chmod(0o755)
    with lab.start(lab.command, "view", "p.tally", env={"BROWSER": browser}, **as_user(OWNER)) as server:
        address = server.stdout.readline().strip()
        wait_for((lab.path / "opened").exists)
        invitation = (lab.path / "opened").read_text().strip()
        assert status(STRANGER, invitation) == status(STRANGER, address.rsplit("/", 2)[0] + "/ask/run") == 403
        assert (status(OWNER, invitation), status(OWNER, address)) == (303, 200)
