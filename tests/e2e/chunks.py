"""Writes and reads the chunks of a profile or a log, as docs/format.md lays them out."""
import ctypes
import struct

ZSTD, XXHASH, size_t = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0"), ctypes.c_size_t
XXHASH.XXH3_64bits_withSeed.restype = ctypes.c_uint64


def chunk(name, plain):
    room = ctypes.create_string_buffer(len(plain) + 1024)
    packed_bytes = ZSTD.ZSTD_compress(room, size_t(len(room)), plain, size_t(len(plain)), 1)
    head, packed, checksum = struct.pack("<16sII", name, packed_bytes, len(plain)), room[:packed_bytes], 0
    for part in head, packed:
        checksum = XXHASH.XXH3_64bits_withSeed(part, size_t(len(part)), ctypes.c_uint64(checksum))
    return head + struct.pack("<Q", checksum) + packed


def chunks_of(path):
    """Each one's name and contents."""
    data = path.read_bytes()[12:]
    while data:
        name, packed_bytes, plain_bytes, _ = struct.unpack_from("<16sIIQ", data)
        plain = ctypes.create_string_buffer(plain_bytes)
        ZSTD.ZSTD_decompress(plain, size_t(plain_bytes), data[32:], size_t(packed_bytes))
        yield name.rstrip(b"\0"), plain.raw
        data = data[32 + packed_bytes:]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def row_count(path, table):
    def take_varint(stream):
        byte = next(stream)
        return byte if byte < 128 else byte & 127 | take_varint(stream) << 7

    streams = [iter(plain) for name, plain in chunks_of(path) if name == table]
    return sum([take_varint(stream), take_varint(stream)][1] for stream in streams)
