"""Lays out heaps of glibc and pymalloc, small enough to fuzz, at the addresses of targets/heap.c."""
import struct

DATA, MAIN, THREAD, OTHER = 0x10000, 0x20000, 0x4000000, 0x9000000
AREAS = {DATA: 0x1000, MAIN: 0x2000, THREAD: 0x2000, OTHER: 0x3000}
LIBC = b"/python/libc.so.6\0"


def memory(has_fast_bins):
    """The bytes of each area, by its address."""
    areas = {start: bytearray(size) for start, size in AREAS.items()}

    def put(address, *words, form="Q"):
        start = max(start for start in areas if start <= address)
        struct.pack_into(f"<{len(words)}{form}", areas[start], address - start, *words)

    def fill(arena, following, at, end, flags):
        tail = arena + (96 if has_fast_bins else 8)
        for links in range(tail + 16, tail + 16 + 127 * 16, 16):
            put(links, links - 16, links - 16)
        chunks = []
        for size in [0x290 if has_fast_bins else 0x300, 32, 32, 48, 0x110, *range(32, 256, 16)]:
            put(at + 8, size | flags)
            chunks.append(at)
            at += size
        put(at + 8, end - at | 1)
        put(tail, at)
        put(tail + 16 + 127 * 16 + 16, following, 0, 1, 0x2000, 0x2000)
        tcache, first, second, fast, binned, after = chunks[:6]
        put(tcache + 16, *([2] if has_fast_bins else [5] + [7] * 75), form="H")
        put(tcache + 16 + (128 if has_fast_bins else 152), first + 16)
        put(first + 16, second + 16 ^ first >> 12)
        put(second + 16, second >> 12)
        if has_fast_bins:
            put(arena + 24, fast)
            put(fast + 16, fast >> 12)
        put(binned + 8, 0x111, tail, tail)
        put(tail + 16, binned, binned)
        put(after, 0x110, 32 | flags & ~1)
        return tcache + 16

    put(DATA + 0x40, 0x1000, 0x1000, MAIN, 64, 1032, 7)
    put(THREAD, THREAD + 48, 0, 0x2000, 0x2000)
    put(OTHER, fill(DATA + 0x100, THREAD + 48, MAIN, MAIN + 0x2000, 1),
        fill(THREAD + 48, DATA + 0x100, THREAD + (0x8d0 if has_fast_bins else 0x870), THREAD + 0x2000, 5))
    put(OTHER + 0x1000, 0, 0x1002 if has_fast_bins else 0xff2)
    pool = OTHER + 0x2000
    put(pool, 2, pool + 48 + 64)
    put(pool + 32, 0, 3, 48 + 3 * 64, 4096 - 64, form="I")
    return areas


def core(areas):
    def note(kind, body):
        return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)

    registers = [0] * 27
    registers[19], registers[21] = OTHER + 0x800, OTHER + 0x100
    notes = (note(1, struct.pack("<32xI76x27Q8x", 7, *registers))
             + note(3, struct.pack("<24xII8x16s80s", 7, 1, b"small", b"small heap"))
             + note(6, struct.pack("<6Q", 9, DATA, 25, OTHER + 0x3000, 0, 0))
             + note(0x46494c45, struct.pack("<5Q", 1, 4096, DATA, DATA + 0x1000, 0) + LIBC))
    offset = 64 + 56 * (len(areas) + 1)
    headers = struct.pack("<II6Q", 4, 0, offset, 0, 0, len(notes), 0, 4)
    offset += len(notes)
    for start, contents in areas.items():
        headers += struct.pack("<II6Q", 1, 6, offset, start, 0, len(contents), len(contents), 4096)
        offset += len(contents)
    header = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                         len(areas) + 1, 0, 0, 0)
    return header + headers + notes + b"".join(areas.values())
