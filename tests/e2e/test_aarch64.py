"""Other tests, cross-built and run on Debian's arm64 kernels in an emulated machine."""
import re

import pytest

from harness import BUILD, ROOT, need
from runtimes import CONDA

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized("the cross-build has none")]

TIME_LIMIT_S = 7200
# The first has signed return addresses and scalable vectors, and the second neither.
MACHINES = {"4k": ["--sign"], "16k": ["--cpu=neoverse-n1"]}
# A machine, a file and a selection. Left out is what needs programs that the machines lack, and what keeps
# a core busy for a length of time, which takes the emulator very long.
SELECTIONS = [
    ("4k", "cases", "heap/ and not sanitizer"),
    ("16k", "cases", "heap/ and not sanitizer"),
    ("4k", "agent", "not (libunwind or valgrind or sanitizer)"),
    ("4k", "patches", "test_"),
    ("4k", "attach", "(plain or own_jemalloc or sleep) and not listing"),
    ("16k", "attach", "not (survives or of_r or listing or earlier_attach or newest_glibc)"),
    ("4k", "leaks", "classes or stale or unnoticed"),
    ("16k", "leaks", "not valgrind"),
    ("4k", "cases", "resident/pinned-pins"),
    ("16k", "cases", "resident/pinned-thread or resident/pipeline-apart or resident/pipeline-static"),
    ("16k", "resident", "every_byte or brief or returnable or through_fork or page_map"),
    ("4k", "pages", "static_program"),
    ("16k", "pages", "forked or any_release or kernel or static_program or its_tracer or many_short"),
]


def emulate(lab, machine, command):
    need("qemu-system-aarch64", "cpio")
    if not (CONDA / f"aarch64/kernel-{machine}/image").exists():
        pytest.skip("needs tools/install-aarch64")
    result = lab.run(ROOT / "tools/emulate-aarch64", f"--kernel={machine}", *MACHINES[machine], command,
                     env={"HEAPTALLY_BUILD": BUILD, "HEAPTALLY_CONDA": CONDA}, status=None,
                     timeout=TIME_LIMIT_S)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("machine, page_bytes, signs", [("4k", 4096, True), ("16k", 16384, False)])
def test_the_machine_is_what_its_name_says(lab, machine, page_bytes, signs):
    source = """#include <stdio.h>\n#include <unistd.h>
        int main(void) {
            void *volatile *frame = __builtin_frame_address(0);
            return printf("%d %d ", getpagesize(), frame[1] != __builtin_return_address(0)) < 0;
        }"""
    # One signature in 128 is all zeroes.
    output = emulate(lab, machine, f"cd $SCRATCH && echo '{source}' >a.c && gcc a.c && "
                                   "for run in 1 2 3 4; do ./a.out; done")
    answers = re.findall(r"(\d+) (\d) ", output)
    assert max(answers) == (str(page_bytes), str(int(signs)))


@pytest.mark.parametrize("machine, name, selection", SELECTIONS,
                         ids=[f"{machine}-{name}-{row}" for row, (machine, name, _) in enumerate(SELECTIONS)])
def test_tests_pass(lab, machine, name, selection):
    output = emulate(lab, machine,
                     f"python3 -m pytest -q -p no:cacheprovider tests/e2e/test_{name}.py -k '{selection}'")
    assert re.search(r"^\d+ passed(, \d+ deselected)? in", output, re.MULTILINE), output
