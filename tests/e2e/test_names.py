"""Names, lines and inlined calls from each compiler and each kind of DWARF."""
import re
from pathlib import Path

import pytest

from harness import BUILD, need
from naming import SOURCES, build, calls, check_against_comments, make_profile, symbolize

C_CHAINS = {("main",), ("cloned",), ("inner", "middle", "cloned")}


@pytest.mark.parametrize("compiler, flags", [
    (compiler, flags) for compiler in ("gcc", "clang") for flags in (
        "-gdwarf-5", "-gdwarf-4", "-gdwarf-2", "-gdwarf64", "-O0", "-no-pie", "-gz", "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4", "-ffunction-sections -Wl,--gc-sections")
] + [("gcc", "-flto"), ("gcc", "-gz=zlib-gnu"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
     ("gcc", "-shared -fPIC"), ("gcc", "-g1")])
def test_c(lab, compiler, flags):
    need(compiler)
    program = build(lab, "calls.c", *flags.split(), compiler=compiler)
    names = symbolize(lab, make_profile(lab, program, calls(lab, program, "mark|mark@plt")))
    check_against_comments(names, "calls.c", "c")
    assert names.chains == C_CHAINS and not names.notes


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-5"), ("g++", "-gdwarf-4 -O0"), ("g++", "-flto"), ("g++", "-gsplit-dwarf"),
    ("g++", "-fdebug-types-section"), ("clang++", "-gdwarf-5"), ("clang++", "-flto=thin -fuse-ld=lld")])
def test_cxx(lab, compiler, flags):
    need(compiler, *["ld.lld"] * ("lld" in flags))
    names = symbolize(lab, make_profile(lab, build(lab, "calls.cpp", *flags.split(), compiler=compiler)))
    check_against_comments(names, "calls.cpp", "c++", lambda name: name.replace("$_0", "{lambda}"))
    assert {("shop::both_ways",), ("shop::both_ways", "main")} <= names.chains


@pytest.mark.parametrize("version", [4, 5])
def test_fortran(lab, version):
    need("gfortran")
    program = build(lab, "calls.f90", f"-gdwarf-{version}", "-O0", compiler="gfortran")
    check_against_comments(symbolize(lab, make_profile(lab, program)), "calls.f90", "fortran")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(lab, flags):
    need("rustc")
    lab.run("gcc", "-c", SOURCES / "mark.c")
    lab.run("rustc", "-g", "-O", "-Crelocation-model=static", "-Clink-arg=mark.o", *flags,
            SOURCES / "calls.rs")
    program = lab.path / "calls"
    code = lab.run("objdump", "-d", "--no-show-raw-insn", program).stdout
    addresses = [int(address, 16) + 1 for address in re.findall(r"^ *(\w+):\t.*<mark>$", code, re.M)]
    names = symbolize(lab, make_profile(lab, program, addresses))
    check_against_comments(names, "calls.rs", "rust")


def test_paths_are_tidy(lab):
    lab.run("gcc", "-c", SOURCES / "mark.c")
    paths = {"a/./b//../one.c": f"{lab.path}/a/one.c", "../two.c": f"{lab.path.parent}/two.c",
             "/bin/../lib/x/../three.c": "/bin/../lib/three.c"}
    lines = "".join(f'#line 1 "{path}"\nmark();\n' for path in paths)
    program = lab.build("paths.c", "mark.o", source=f"void mark(void);\nint main(void) {{\n{lines}}}\n")
    names = symbolize(lab, make_profile(lab, program))
    assert [place.file for place, in names.frames.values()] == list(paths.values())


def test_units_of_gcc_and_clang_in_one_program(lab):
    need("clang")
    lab.run("gcc", "-g", "-c", "-DCALL_MARK", SOURCES / "mark.c")
    names = symbolize(lab, make_profile(lab, lab.build("names/calls.c", "mark.o", compiler="clang")))
    assert names.chains == C_CHAINS | {("other_unit",)}
    assert all(places[0].line for places in names.frames.values())


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_discarded_code_names_nothing(lab, linker):
    """The linker moves a dropped function to address 0, from where a large one covers real code."""
    need(f"ld.{linker}")
    lab.run("gcc", "-c", SOURCES / "mark.c")
    source = f'#include "{SOURCES}/calls.c"\nvoid dropped(void) {{\n' + "mark();\n" * 3000 + "}\n"
    program = lab.build("big.c", "mark.o", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}",
                        source=source)
    check_against_comments(symbolize(lab, make_profile(lab, program)), "calls.c", "c")


def test_function_that_gcc_split_and_joined_is_one_frame(lab):
    lab.run("gcc", "-c", SOURCES / "mark.c")
    source = "void mark(void);\nvoid split(int n) {\nif (n) return;\n" + "mark();\n" * 40 + "}\n"
    source += "int main(int n) { void (*volatile call)(int) = split; call(n); split(1); }\n"
    program = lab.build("split.c", "mark.o", source=source)
    assert symbolize(lab, make_profile(lab, program)).chains == {("split",)}


def test_symbols_alone_give_the_same_names(lab):
    program = build(lab, "calls.cpp")
    full = symbolize(lab, make_profile(lab, program))
    lab.run("strip", "--strip-debug", program)
    plain = symbolize(lab, make_profile(lab, program))
    assert {address: places[-1].function.replace("{lambda}", "{lambda#1}")
            for address, places in full.frames.items()} \
        == {address: place.function for address, (place,) in plain.frames.items()}


def test_line_tables_alone_keep_the_qualified_names(lab):
    need("clang++")
    program = build(lab, "calls.cpp", "-gline-tables-only", compiler="clang++")
    names = symbolize(lab, make_profile(lab, program))
    assert ("inlined", "shop::(anonymous namespace)::Hidden::apart") in names.chains


def test_symbols_respect_type_and_size(lab):
    lab.write("code.s", """
        .text
        .globl exported, __exported, table
        .type exported, %function; .type __exported, %function; .type table, %object
        __exported: exported: .skip 16
        .size exported, 16; .size __exported, 16
        hidden: .skip 16
        table: .skip 16
        .size table, 16
    """)
    lab.run("gcc", "-shared", "-s", "-nostdlib", "code.s", "-o", "code.so")
    start = int(re.search(r"(\w+) T exported", lab.run("nm", "-D", "code.so").stdout)[1], 16)
    addresses = [start + offset for offset in (0, 15, 16, 33)]
    names = symbolize(lab, make_profile(lab, lab.path / "code.so", addresses))
    assert [[place.function for place in places] for places in names.frames.values()] \
        == [["exported"], ["exported"], [], []]


def libc_path(lab):
    return Path(lab.run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()


def test_libc_functions_have_their_public_names(lab):
    wanted = ["strdup", "fopen", "pthread_create", "__libc_start_main", "getline", "opendir", "printf"]
    listing = lab.run("nm", "-D", libc_path(lab)).stdout
    addresses = [int(re.search(rf"^(\w+) \w {name}@@", listing, re.M)[1], 16) for name in wanted]
    names = symbolize(lab, make_profile(lab, libc_path(lab), addresses))
    assert [places[-1].function for places in names.frames.values()] == wanted


def places_in(lines):
    return [(Path(file).name, int(line)) for file, line in re.findall(r"^([^:?]+):(\d+)", lines, re.M)]


@pytest.mark.parametrize("which", ["heaptally", "libc"])
def test_lines_agree_with_elfutils(lab, which):
    need("eu-addr2line")
    binary = libc_path(lab) if which == "libc" else BUILD / "bin/heaptally"
    addresses = calls(lab, binary, ".*")
    addresses = addresses[::len(addresses) // 500 + 1]
    names = symbolize(lab, make_profile(lab, binary, addresses))
    if not names.detail.startswith("debug information"):
        pytest.skip(f"needs debug information for {binary}")

    # Its status is 1 if any address has no line.
    answer = lab.run("eu-addr2line", "-a", "-i", "-e", binary, *map(hex, addresses), status=None).stdout
    agreed = []
    for address, lines in re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)*)", answer, re.M):
        theirs = places_in(lines)
        ours = [(Path(place.file).name, place.line) for place in names.frames[int(address, 16)]]
        if theirs and ours:
            # We leave out the frame that gcc invents when it joins the halves of a function, and
            # elfutils now and then finds no callers at all.
            rest = iter(theirs)
            assert ours[0] == theirs[0], address
            if len(theirs) > 1 and not all(place in rest for place in ours):
                # Rarely, it gives the callers of another copy of the function. Then binutils decides.
                assert ours == places_in(lab.run("addr2line", "-i", "-e", binary, address).stdout), address
            agreed.append(ours == theirs)
    assert sum(agreed) > 0.9 * len(agreed) > 150
