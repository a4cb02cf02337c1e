"""sp-rtrace-postproc on the original tool's traces, and on traces written here."""
import re
import struct

import pytest

from harness import BUILD, MIB, ROOT

POSTPROC = BUILD / "compat/bin/sp-rtrace-postproc"
SAMPLES = ROOT / "../shared/formats/samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs ../shared/formats/samples")

TEXT = """version=2.0, arch=x86_64, process=./app, pid=7,\x20
@ 1 : load
<1> : memory (bytes)
<2> : object (objects) [refcount]
: /opt/my app/app => 0x1000-0x2000
1. @1 [00:00:01.000] malloc<memory>(10) = 0xa0
\t$path = two words
\t0x1010

2. [00:00:01.001] new<object>(8) = 0xb0
\t0x1020

3. [00:00:01.002] ref<object>(8) = 0xb0
\t0x1010

4. [00:00:01.003] unref<object>(0xb0)

5. [00:00:01.004] malloc<memory>(3000000000) = 0xc0
\t0x1010

6. [00:00:01.005] free<memory>(0xa0)

"""


def postproc(lab, trace, *options, **run_options):
    data = trace.encode() if isinstance(trace, str) else trace
    result = lab.run(POSTPROC, *options, input=data, text=False, env={"TZ": "UTC"}, **run_options)
    return result.stdout.decode()


def indexes(text):
    return [int(index) for index in re.findall(r"^(\d+)\. ", text, re.MULTILINE)]


@needs_samples
@pytest.mark.parametrize("trace, options, expected", [
    ("memory.rtrace", "", "memory-raw"), ("memory.rtrace", "-c", "memory-c"),
    ("memory.rtrace", "-l", "memory-l"), ("contexts.rtrace", "", "contexts-raw"),
    ("contexts.rtrace", "-C 1 -l", "contexts-C1-l"), ("multi.rtrace", "", "multi-raw"),
    ("memory-c.rtrace.txt", "", "memory-raw"), ("multi-raw.rtrace.txt", "", "multi-raw"),
    ("memtransfer-raw.rtrace.txt", "", "memtransfer-raw"), ("memory-clr.rtrace.txt", "-cl", "memory-clr"),
])
def test_gives_the_originals_text(lab, trace, options, expected):
    text = postproc(lab, (SAMPLES / trace).read_bytes(), *options.split())
    assert text == (SAMPLES / f"{expected}.rtrace.txt").read_text()


@needs_samples
def test_leak_summary_is_right_for_every_type(lab):
    events, _, summary = postproc(lab, (SAMPLES / "multi.rtrace").read_bytes(), "-cl").partition("# Resource")
    assert events == (SAMPLES / "multi-cl.rtrace.txt").read_text().partition("# Resource")[0]
    assert "bytes):\n# 14 block(s) leaked with total size of 7812 bytes" in summary


@pytest.mark.parametrize("options, expected", [
    ("-l", [2, 5]), ("-C 1 -l", [1]), ("-C 0", [2, 3, 4, 5, 6]), ("-R 2", [2, 3, 4]),
    ("--include list", [1, 5]), ("--exclude list", [2, 3, 4, 6]), ("--call-address app:20+4", [2]),
    ("-c", [4, 6, 2, 1, 3, 5]), ("-c -s count", [1, 3, 5, 4, 6, 2]),
])
def test_filters(lab, options, expected):
    lab.write("list", "\ufeff1\r\n5 # the large one\r\n")
    assert indexes(postproc(lab, TEXT, *options.split())) == expected


@pytest.mark.parametrize("change", [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace(" ", "\xa0"),
    lambda text: re.sub("(.+)", "\033[1;32m\\1\033[m\033[K", text),
    lambda text: text.replace("\t", "    ").replace(" = 0x", "\t=\t0x"),
    lambda text: text.replace("0xa0", "0XA0").replace("process=./app", 'Process="./app"'),
    lambda text: re.sub(r"(0x\w+\)?)\n", r"\1  # seen (twice)\n", text),
    lambda text: text.replace("@ 1", "# " + "long " * 5000 + "\n@ 1"),
    lambda text: text.replace("3000000000", "-1294967296").rstrip(),
])
def test_text_as_people_save_it_reads_the_same(lab, change):
    assert postproc(lab, change(TEXT)) == TEXT


def test_order_survives_midnight(lab):
    text = TEXT.replace("00:00:01.000", "23:59:59.999")
    assert postproc(lab, postproc(lab, text, "-c")) == text


def big_endian_trace(count):
    def packet(kind, payload):
        return kind[::-1] + struct.pack(">I", len(payload)) + payload

    def call(kind, size):
        return (packet(b"CALL", struct.pack(">4IH2s2I", 1, 0, 0, kind, 2, b"f", size, 0x80)) +
                packet(b"BTRC", struct.pack(">2I", 1, 0x1000 + kind)))

    return (b"\xf0\x0a\x02\x00\x03ppc\x01\x04\0\0" +
            packet(b"RESR", struct.pack(">2IH2sH2s", 1, 0, 2, b"m", 2, b"d")) +
            (call(2, 5) + call(1, 0)) * count + call(2, 9))


def test_reads_another_machines_trace_and_says_where_it_is_cut(lab):
    assert "3. f(9) = 0x80\n\t0x1002\n" in postproc(lab, big_endian_trace(1), "-l")
    result = lab.run(POSTPROC, "-i", lab.write("cut", big_endian_trace(1)[:-20]))
    assert indexes(result.stdout) == [1, 2] and "cut off after event 2" in result.stderr


@pytest.mark.unsanitized("it needs more memory than the limit")
def test_memory_does_not_grow_with_events(lab):
    lab.write("long", big_endian_trace(400_000))
    script = f"{POSTPROC} -c -i long > grouped && {POSTPROC} -l < grouped"
    text = lab.run("sh", "-c", f"ulimit -d {16 * MIB // 1024}; {script}").stdout
    assert indexes(text) == [800_001]


@pytest.mark.parametrize("options, trace, message", [
    ("-s size", TEXT, "--compress"), ("-C x", TEXT, "hexadecimal"), ("file", TEXT, "-i"),
    ("", "", "empty"), ("", "hello\n", "not a trace"), ("-o missing", TEXT, "missing/7-0.rtrace.txt"),
])
def test_refuses_with_the_cause(lab, options, trace, message):
    error = lab.run(POSTPROC, *options.split(), input=trace, status=255).stderr
    assert error.startswith("ERROR: ") and message in error
