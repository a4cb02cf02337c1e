"""Finding debug files, refusing wrong ones, and the symbolize command."""
import contextlib
import ctypes.util
import http.server
import os
import random
import re
import shlex
import shutil
import threading

import pytest

from harness import HEAPTALLY, need
from naming import Names, build, build_id, check_against_comments, make_profile, symbolize

NO_BUILD_ID = "-Wl,--build-id=none"
NO_NAMES = {()}
SYMBOLS = {("main",), ("cloned",)}


def has_everything(names):
    check_against_comments(names, "calls.c", "c")
    return not names.notes


def split_debug(lab, *flags, link=False):
    """Leave `calls` stripped and its debug file in `away`. Return the program and a profile."""
    program = build(lab, "calls.c", *flags)
    addresses = list(Names(lab, make_profile(lab, program)).frames)
    (lab.path / "away").mkdir()
    lab.run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "away/calls.debug")
    lab.run("objcopy", "--strip-all", *["--add-gnu-debuglink=away/calls.debug"] * link, program)
    return program, make_profile(lab, program, addresses)


def move(lab, source, target):
    (lab.path / target).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(lab.path / source, lab.path / target)


def build_id_path(lab, program):
    identity = build_id(lab, program)
    return f".build-id/{identity[:2]}/{identity[2:]}.debug"


def test_stripped_program_is_named_later(lab):
    program, profile = split_debug(lab)
    names = symbolize(lab, profile)
    assert names.chains == NO_NAMES
    assert "calls is stripped" in names.notes[0] and "/usr/lib/debug" in names.detail

    move(lab, "away/calls.debug", f"store/{build_id_path(lab, program)}")
    program.unlink()
    assert has_everything(symbolize(lab, profile, "--debug-dir", "store"))


@pytest.mark.parametrize("folder", [".", ".debug", "store", "store/{path}"])
@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
def test_debuglink(lab, folder, flags):
    _, profile = split_debug(lab, *flags, link=True)
    (lab.path / "store").mkdir()
    move(lab, "away/calls.debug", folder.format(path=lab.path) + "/calls.debug")
    assert has_everything(symbolize(lab, profile, "--debug-dir", "store"))


@pytest.mark.parametrize("flags, reason", [([], "build id differs"), ([NO_BUILD_ID], "checksum differs")])
def test_debug_file_of_another_build_is_refused(lab, flags, reason):
    _, profile = split_debug(lab, *flags, link=True)
    lab.build("names/calls.c", "mark.o", "-O0", *flags, output="calls.debug")
    names = symbolize(lab, profile)
    assert names.chains == NO_NAMES and reason in names.detail


@pytest.mark.parametrize("flags, reason", [([], "build id differs"), ([NO_BUILD_ID], "changed since")])
def test_rebuilt_program_gives_no_names(lab, flags, reason):
    profile = make_profile(lab, build(lab, "calls.c", *flags))
    build(lab, "calls.c", "-O0", *flags)
    names = symbolize(lab, profile)
    assert names.chains == NO_NAMES and reason in names.notes[0]


def test_sysroot(lab):
    program, profile = split_debug(lab)
    move(lab, "away/calls.debug", f"root/usr/lib/debug/{build_id_path(lab, program)}")
    move(lab, "calls", f"root/{program}")
    assert f"{program}: no such file" in symbolize(lab, profile).notes[0]
    assert has_everything(symbolize(lab, profile, "--sysroot", "root"))


def test_names_are_never_made_worse(lab):
    program = build(lab, "calls.c", "-gsplit-dwarf")
    profile = make_profile(lab, program)
    assert has_everything(symbolize(lab, profile))
    best = profile.read_bytes()
    for worsen in (next(lab.path.glob("*.dwo")).unlink, lambda: lab.run("strip", "-g", program),
                   lambda: lab.run("strip", program), program.unlink):
        worsen()
        assert has_everything(symbolize(lab, profile))
        assert profile.read_bytes() == best


def test_stale_split_file_is_refused(lab):
    profile = make_profile(lab, build(lab, "calls.c", "-gsplit-dwarf"))
    lab.build("other.c", "-gsplit-dwarf", source="int main(void) { return 0; }")
    move(lab, next(lab.path.glob("other*.dwo")), next(lab.path.glob("calls*.dwo")))
    names = symbolize(lab, profile)
    assert names.chains == SYMBOLS and re.search(r"missing without .*calls\.dwo", names.detail)


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5"])
def test_dwz(lab, flags):
    need("dwz")
    program = build(lab, "calls.cpp", flags)
    lab.run("dwz", "-m", "common.debug", program, shutil.copy(program, lab.path / "twin"))
    move(lab, "common.debug", "store/common.debug")
    profile = make_profile(lab, program)

    names = symbolize(lab, profile)
    assert "missing without common.debug" in names.detail and ("shop::Cart::label",) in names.chains
    check_against_comments(symbolize(lab, profile, "--debug-dir", "store"), "calls.cpp", "c++")


def test_supplementary_file_leaves_symbols_and_lines(lab):
    need("dwz")
    program = build(lab, "calls.c")
    lab.run("dwz", "--dwarf-5", "-m", "common.debug", program, shutil.copy(program, lab.path / "twin"))
    names = symbolize(lab, make_profile(lab, program))
    assert names.chains == SYMBOLS and ".debug_sup is not supported" in names.detail
    assert all(place.line for place, in names.frames.values())


def test_mini_debug_info(lab):
    need("xz")
    program, profile = split_debug(lab)
    lab.run("objcopy", "--strip-debug", "away/calls.debug", "away/mini")
    lab.run("xz", "away/mini")
    lab.run("objcopy", "--add-section", ".gnu_debugdata=away/mini.xz", program)
    assert symbolize(lab, profile).chains == SYMBOLS


def test_pipe_in_place_of_a_program(lab):
    program = build(lab, "calls.c")
    profile = make_profile(lab, program)
    program.unlink()
    os.mkfifo(program)
    assert "not a regular file" in symbolize(lab, profile).notes[0]


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-gz"])
def test_damaged_program_never_stops_the_command(lab, flags):
    program = build(lab, "calls.c", flags)
    profile, whole, dice = make_profile(lab, program), program.read_bytes(), random.Random(1)
    for turn in range(100):
        damaged = bytearray(whole)
        for _ in range(dice.choice([1, 10, 100])):
            at = dice.randrange(whole.index(b"GCC: "), len(whole))  # What follows is not loaded.
            damaged[at] = dice.choice([0, 255, dice.randrange(256)])
        program.write_bytes(damaged[:dice.randrange(len(whole))] if turn % 10 == 0 else damaged)
        assert "Saved" in lab.heaptally("symbolize", profile, "-o", os.devnull, "--fresh-names").stdout


def test_damaged_dwarf_leaves_the_symbols(lab):
    program = build(lab, "calls.c")
    profile = make_profile(lab, program)
    lab.write("noise", b"\xff" * 500)
    lab.run("objcopy", "--update-section", ".debug_info=noise", program)
    names = symbolize(lab, profile)
    assert names.chains == SYMBOLS and names.detail.startswith("symbols of")


def test_cache_is_private_checked_and_optional(lab):
    program = build(lab, "calls.c", "-gz")
    assert has_everything(symbolize(lab, make_profile(lab, program), "--fresh-names"))
    assert not (lab.path / "cache").exists()

    assert has_everything(symbolize(lab, make_profile(lab, program)))
    entry, = (lab.path / "cache/heaptally/names").iterdir()
    assert entry.parent.stat().st_mode & 0o777 == 0o700
    stored = entry.read_bytes()
    entry.write_bytes(stored[:100] + bytes([stored[100] ^ 1]) + stored[101:])
    assert has_everything(symbolize(lab, make_profile(lab, program)))
    assert entry.read_bytes() == stored

    # With its DWARF spoilt unnoticeably, only the cache can know the lines.
    status, whole = program.stat(), program.read_bytes()
    offset = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", lab.run("readelf", "-SW", program).stdout)[1], 16)
    program.write_bytes(whole[:offset + 40] + bytes(20) + whole[offset + 60:])
    os.utime(program, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert has_everything(symbolize(lab, make_profile(lab, program)))
    program.touch()
    assert symbolize(lab, make_profile(lab, program)).chains == SYMBOLS


def test_a_file_without_a_build_id_is_cached_until_anything_changes_it(lab):
    program = build(lab, "calls.c", "-gz", "-Wl,--build-id=none")
    folder = lab.path / "cache/heaptally/names"
    for _ in range(2):
        assert has_everything(symbolize(lab, make_profile(lab, program)))
        assert len(list(folder.iterdir())) == 1

    status = program.stat()
    program.write_bytes(program.read_bytes())
    os.utime(program, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert has_everything(symbolize(lab, make_profile(lab, program)))
    assert len(list(folder.iterdir())) == 2


def test_cache_is_bounded(lab):
    for number in range(300):
        os.utime(lab.write(f"cache/heaptally/names/old{number}", "x"), (number, number))
    folder = lab.path / "cache/heaptally/names"
    folder.chmod(0o700)
    symbolize(lab, make_profile(lab, build(lab, "calls.c", "-gz")))
    assert len(list(folder.iterdir())) == 256 and not (folder / "old0").exists()


@contextlib.contextmanager
def debuginfod(lab, contents):
    """Serve `contents` for every build id, or never answer if it is None. Yield variables and requests."""
    if not ctypes.util.find_library("debuginfod"):
        pytest.skip("needs libdebuginfod")
    requests, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if contents is None:
                over.wait()
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            self.wfile.write(contents)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1",
                   "DEBUGINFOD_CACHE_PATH": lab.path / "downloads"}, requests
        finally:
            over.set()
            server.shutdown()


def test_debuginfod_only_when_asked(lab):
    program, profile = split_debug(lab)
    with debuginfod(lab, (lab.path / "away/calls.debug").read_bytes()) as (env, requests):
        assert symbolize(lab, profile, env=env).chains == NO_NAMES and not requests
        assert has_everything(symbolize(lab, profile, "--debuginfod", env=env))
        assert requests == [f"/buildid/{build_id(lab, program)}/debuginfo"]


def test_debuginfod_sends_another_build(lab):
    _, profile = split_debug(lab)
    other = lab.build("names/calls.c", "mark.o", "-O0", output="other")
    with debuginfod(lab, other.read_bytes()) as (env, _):
        names = symbolize(lab, profile, "--debuginfod", env=env)
    assert names.chains == NO_NAMES and "build id differs" in names.detail


def test_silent_debuginfod_is_given_up(lab):
    _, profile = split_debug(lab)
    with debuginfod(lab, None) as (env, _):
        names = symbolize(lab, profile, "--debuginfod", "--debuginfod-limit", "100ms", env=env)
    assert "time limit of 100 ms" in names.detail


def test_progress_appears_on_a_terminal_only(lab):
    _, profile = split_debug(lab)
    command = ["symbolize", str(profile), "--debuginfod", "--debuginfod-limit", "1.2s"]
    with debuginfod(lab, None) as (env, _):
        with lab.start("script", "-qec", shlex.join([str(HEAPTALLY), *command]), os.devnull,
                       env={**env, "TERM": "xterm"}) as on_terminal:
            assert not lab.heaptally(*command, env=env).stderr
            assert "naming frames, 0 of 3: calls" in on_terminal.stdout.read()


def test_output_leaves_the_input(lab):
    profile = make_profile(lab, build(lab, "calls.c"))
    before = profile.read_bytes()
    result = lab.heaptally("symbolize", profile, "-o", "named.tally")
    assert "3 of 3 frames have names (0 before)" in result.stdout
    assert profile.read_bytes() == before and has_everything(Names(lab, "named.tally"))


def test_damaged_profile_is_not_replaced(lab):
    profile = make_profile(lab, build(lab, "calls.c"))
    cut = profile.read_bytes()[:-5]
    profile.write_bytes(cut)
    assert "is damaged" in lab.heaptally("symbolize", profile, status=2).stderr
    assert profile.read_bytes() == cut
    lab.heaptally("symbolize", profile, "-o", "whole.tally")
    assert "from a damaged file" in Names(lab, "whole.tally").notes[0]


def test_profile_of_a_newer_version_is_not_replaced(lab):
    profile = make_profile(lab, build(lab, "calls.c"), version="1000.0.0")
    assert "newer heaptally 1000.0.0" in lab.heaptally("symbolize", profile, status=2).stderr
    lab.heaptally("symbolize", profile, "-o", "copy.tally")


@pytest.mark.parametrize("options, message", [
    (["--debug-dir", "nowhere"], "--debug-dir nowhere: No such file"),
    (["--sysroot", "calls"], "--sysroot calls: Not a directory"),
    (["--debuginfod"], "DEBUGINFOD_URLS"),
    (["-o", "nowhere/out.tally"], "cannot write nowhere/out.tally"),
])
def test_bad_options_are_explained(lab, options, message):
    profile = make_profile(lab, build(lab, "calls.c"))
    assert message in lab.heaptally("symbolize", profile, *options, status=2).stderr


def test_only_stripped_programs_that_matter_get_a_note(lab):
    source = "#include <stdlib.h>\nint main(int n, char **v) { for (n = atoi(v[1]); n--;) *v = malloc(99); }"
    small, large = (lab.build("loop.c", "-s", "-O0", source=source, output=name)
                    for name in ("small", "large"))
    notes = lab.record("sh", "-c", f"{small} 3; {large} 100000").report["not_seen"]
    assert [note["text"].split(",")[0] for note in notes if note["kind"] == "names"] == ["large is stripped"]
