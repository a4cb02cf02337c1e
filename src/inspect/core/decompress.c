/// Unpacks a compressed core file into a sparse temporary file.
#include "inspect/core/decompress.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <zstd.h>

enum {
	BUFFER_BYTES = 256 << 10,
	HOLE_BYTES = 4096,
};

struct unpacking {
	int from, to;
	uint64_t offset;
	uint8_t input[BUFFER_BYTES], output[BUFFER_BYTES];
};

static size_t read_input(struct unpacking *unpacking)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(unpacking->from, unpacking->input, sizeof unpacking->input));
	return got > 0 ? (size_t)got : 0;
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static struct error *put(struct unpacking *unpacking, const uint8_t *bytes, size_t size)
{
	for (size_t piece; size; bytes += piece, size -= piece, unpacking->offset += piece) {
		piece = LESSER(size, HOLE_BYTES - unpacking->offset % HOLE_BYTES);
		errno = ENOSPC;
		if (!is_zero(bytes, piece) &&
		    pwrite(unpacking->to, bytes, piece, (off_t)unpacking->offset) != (ssize_t)piece)
			return error_from_errno(errno,
						"cannot write the unpacked copy (TMPDIR chooses its place)");
	}
	return NULL;
}

static struct error *copy_plain(struct unpacking *unpacking)
{
	for (size_t size; (size = read_input(unpacking));)
		TRY(put(unpacking, unpacking->input, size));
	return NULL;
}

static void drop_zstd(ZSTD_DStream **stream)
{
	ZSTD_freeDStream(*stream);
}

static struct error *unpack_zstd(struct unpacking *unpacking)
{
	SCOPED(zstd) ZSTD_DStream *stream = ZSTD_createDStream();
	for (size_t size; stream && (size = read_input(unpacking));) {
		ZSTD_inBuffer in = { unpacking->input, size };
		for (bool is_full = false; in.pos < in.size || is_full;) {
			ZSTD_outBuffer out = { unpacking->output, sizeof unpacking->output };
			if (ZSTD_isError(ZSTD_decompressStream(stream, &out, &in)))
				return NULL;
			TRY(put(unpacking, unpacking->output, out.pos));
			is_full = out.pos == out.size;
		}
	}
	return NULL;
}

static void drop_xz(lzma_stream *stream)
{
	lzma_end(stream);
}

static struct error *unpack_xz(struct unpacking *unpacking)
{
	SCOPED(xz) lzma_stream stream = LZMA_STREAM_INIT;
	for (lzma_ret result = lzma_stream_decoder(&stream, 1 << 30, 0); result == LZMA_OK;) {
		if (!stream.avail_in) {
			stream.avail_in = read_input(unpacking);
			stream.next_in = unpacking->input;
		}
		stream.next_out = unpacking->output;
		stream.avail_out = sizeof unpacking->output;
		result = lzma_code(&stream, LZMA_RUN);
		TRY(put(unpacking, unpacking->output, sizeof unpacking->output - stream.avail_out));
	}
	return NULL;
}

/// Only older systems use lz4, so it is left to that program, and heaptally needs no library for it.
static struct error *unpack_lz4(struct unpacking *unpacking)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(errno, "cannot make a pipe");
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, unpacking->from, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	pid_t child;
	int failure = posix_spawnp(&child, "lz4", &actions, NULL, (char *[]){ "lz4", "-dcq", NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	unpacking->from = ends[0];
	struct error *err =
		failure ? error_from_errno(failure, "cannot run lz4 to unpack it") : copy_plain(unpacking);
	close(ends[0]);
	if (!failure)
		waitpid(child, NULL, 0);
	return err;
}

typedef struct error *unpacker(struct unpacking *unpacking);

/// NULL for a file that can be read as it is.
static unpacker *choose_unpacker(int fd)
{
	static const struct {
		char magic[5];
		unpacker *unpack;
	} formats[] = { { "\x28\xb5\x2f\xfd", unpack_zstd },
			{ "\xfd\x37zX", unpack_xz },
			{ "\x04\x22\x4d\x18", unpack_lz4 } };
	char start[4] = "";
	if (pread(fd, start, sizeof start, 0) < 0 && errno == ESPIPE)
		return copy_plain;
	for (size_t i = 0; i < LENGTH(formats); i++)
		if (memcmp(start, formats[i].magic, sizeof start) == 0)
			return formats[i].unpack;
	return NULL;
}

struct error *decompress_open(const char *path, int *out)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot open it");
	unpacker *unpack = choose_unpacker(fd);
	if (!unpack) {
		*out = take_fd(&fd);
		return NULL;
	}
	// /tmp is often in RAM.
	const char *folder = getenv("TMPDIR");
	SCOPED(memory)
	char *name = string_format("%s/heaptally-core-XXXXXX", folder && *folder ? folder : "/var/tmp");
	SCOPED(fd) int copy = mkostemp(name, O_CLOEXEC);
	if (copy < 0)
		return error_from_errno(errno, "cannot unpack it into %s (TMPDIR chooses the place)", name);
	unlink(name);
	SCOPED(memory) struct unpacking *unpacking = NEW(struct unpacking);
	unpacking->from = fd;
	unpacking->to = copy;
	TRY(unpack(unpacking));
	if (ftruncate(copy, (off_t)unpacking->offset) < 0)
		return error_from_errno(errno, "cannot write the unpacked copy (TMPDIR chooses its place)");
	*out = take_fd(&copy);
	return NULL;
}
