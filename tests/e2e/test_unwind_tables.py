"""What DWARF allows in .eh_frame, and compilers seldom write."""
import platform

import pytest

from snippets import program

MAIN = "void *site_odd(size_t size); int main(void) { return !site_odd(100); }"
# Each leaves 16 on DWARF's stack, which is the size of the frame.
SIXTEEN = {
    "rot": "0x40, 0x31, 0x32, 0x17, 0x17, 0x16, 0x13, 0x16, 0x13",
    "abs": "0x09, 0xf0, 0x19",
    "div": "0x09, 0xe0, 0x09, 0xfe, 0x1b",
    "mod": "0x08, 50, 0x08, 17, 0x1d",
    "deref_size": "0x12, 0x94, 1",
}


def function(rules):
    """Its frame is 16 bytes, of which the lowest is 16 and the next is not 0."""
    if platform.machine() == "aarch64":
        return f"""mov x1, 0x110; stp x1, x30, [sp, -16]!; .cfi_offset x30, -8; {rules}
            bl malloc; ldp x1, x30, [sp], 16; ret"""
    return f"push $0x110; {rules}\n call malloc@PLT; pop %rcx; ret"


def assert_is_followed(lab, rules, *flags):
    lab.write("odd.s", f""".text; .globl site_odd; .type site_odd, %function
        site_odd: .cfi_startproc; {function(rules)}
        .cfi_endproc; .size site_odd, . - site_odd; .section .note.GNU-stack, "", %progbits\n""")
    assert lab.record(program(lab, MAIN, "odd.s", *flags)).total("_start", "main", "site_odd") == 100


@pytest.mark.parametrize("operation", SIXTEEN)
def test_every_arithmetic_operation_may_give_the_frame(lab, operation):
    stack_pointer = 0x8f if platform.machine() == "aarch64" else 0x77
    code = f"{stack_pointer}, 0, {SIXTEEN[operation]}, 0x22"
    assert_is_followed(lab, f".cfi_escape 0x0f, {code.count(',') + 1}, {code}")


@pytest.mark.parametrize("version", [1, 3, 4])
def test_every_version_of_a_common_entry(lab, version):
    assert_is_followed(lab, ".cfi_def_cfa_offset 16", f"-Wa,--gdwarf-cie-version={version}")
