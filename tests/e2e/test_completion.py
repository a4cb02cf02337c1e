"""The installed completions, at the prompts of real shells."""
import contextlib
import os
import pty
import select

import pytest

from harness import BUILD, TIME_LIMIT_S, need

# What is typed, and the arguments that the command then gets.
LINES = {
    "symb\t": "symbolize",
    "--vers\t": "--version",
    "sp-rtrace-post\t": "sp-rtrace-postproc",
    "help doc\t": "help doctor",
    "run --sam\t": "run --sample",
    "run --conf\t": "run --config",
    "run --time-unit ca\t": "run --time-unit calls",
    "run --time-unit=by\t": "run --time-unit=bytes",
    "run -o uniq\t": "run -o unique.tally",
    "run -q -- sha256s\t": "run -q -- sha256sum",
    "run --output a -q --sample=1K sha256s\t": "run --output a -q --sample=1K sha256sum",
    "run -- cat uniq\t": "run -- cat unique.tally",
    "run -- cat --sam\t": "run -- cat --sam",
    "export --format speeds\t": "export --format speedscope",
    "report --metric tempo\t": "report --metric temporary",
    "report uniq\t": "report unique.tally",
}
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source share/bash-completion/completions/heaptally"),
    "zsh": (["zsh", "-f", "-i"],
            "fpath+=($PWD/share/zsh/site-functions); autoload compinit; compinit -u -D"),
    "fish": (["fish", "-i"], "set -p fish_complete_path $PWD/share/fish/vendor_completions.d"),
}


@pytest.fixture(scope="module")
def home(module_lab):
    module_lab.run("cmake", "--install", BUILD, "--prefix", module_lab.path)
    module_lab.write("unique.tally", "")
    module_lab.write("echoes/heaptally", '#!/bin/sh\necho "$@" >>"$HEARD"\necho "<done>"\n').chmod(0o755)
    # Or fish would start to read every manual page, in the background.
    (module_lab.path / ".local/share/fish/generated_completions").mkdir(parents=True)
    return module_lab


def enter(terminal, line):
    os.write(terminal, f"{line}\n".encode())
    shown = b""
    while b"<done>" not in shown:
        assert select.select([terminal], [], [], TIME_LIMIT_S / 4)[0], shown
        shown += os.read(terminal, 4096)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(home, shell):
    need(shell)
    command, setup = SHELLS[shell]
    heard = home.path / f"heard by {shell}"
    variables = {"HOME": home.path, "XDG_DATA_HOME": None, "XDG_CONFIG_HOME": None, "TERM": "vt100",
                 "HEARD": heard, "PATH": f"{home.path}/echoes:{os.environ['PATH']}"}
    terminal, side = pty.openpty()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, terminal)
        stack.callback(os.close, side)
        # A session's leader gets the first terminal that it opens.
        stack.enter_context(home.start("sh", "-c", 'exec "$@" <"$0" >"$0" 2>&1', os.ttyname(side), *command,
                                       env=variables))
        for line in [f"{setup}; heaptally", *(f"heaptally {typed}" for typed in LINES)]:
            enter(terminal, line)
    # Zsh ends the name of an option that takes a value with a =.
    assert [line.rstrip("=") for line in heard.read_text().splitlines()[1:]] == list(LINES.values())
