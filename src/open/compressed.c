/// Puts a decompressor behind a stdio stream.
#include "open/compressed.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

enum {
	BLOCK_BYTES = 64 << 10,
	GZIP_WINDOW_BITS = 16 + MAX_WBITS,
};

struct source {
	FILE *file;
	ZSTD_DStream *zstd;
	z_stream gzip;
	bool is_gzip, is_within_frame, has_failed;
	ZSTD_inBuffer in; ///< The unread part of `block`, for every kind of file.
	char block[BLOCK_BYTES];
};

static bool has_magic(const char *head, size_t size, const char *magic)
{
	return size >= strlen(magic) && memcmp(head, magic, strlen(magic)) == 0;
}

bool compressed_recognises(const char *head, size_t size)
{
	return has_magic(head, size, GZIP_MAGIC) || has_magic(head, size, ZSTD_MAGIC);
}

static void refill(struct source *source)
{
	source->in = (ZSTD_inBuffer){ source->block, fread(source->block, 1, BLOCK_BYTES, source->file) };
}

static void decode(struct source *source, ZSTD_outBuffer *out)
{
	ZSTD_inBuffer *in = &source->in;
	if (source->zstd) {
		size_t result = ZSTD_decompressStream(source->zstd, out, in);
		source->has_failed = ZSTD_isError(result);
		source->is_within_frame = result;
	} else if (source->is_gzip) {
		z_stream *gzip = &source->gzip;
		gzip->next_in = (Bytef *)source->block + in->pos;
		gzip->avail_in = (uInt)(in->size - in->pos);
		gzip->next_out = out->dst;
		gzip->avail_out = (uInt)out->size;
		int result = inflate(gzip, Z_NO_FLUSH);
		in->pos = in->size - gzip->avail_in;
		out->pos = out->size - gzip->avail_out;
		source->is_within_frame = result != Z_STREAM_END;
		source->has_failed = result == Z_STREAM_END ? inflateReset(gzip) != Z_OK : result != Z_OK;
	} else {
		out->pos = LESSER(out->size, in->size - in->pos);
		memcpy(out->dst, source->block + in->pos, out->pos);
		in->pos += out->pos;
	}
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through `out`.
static ssize_t read_source(void *cookie, char *bytes, size_t size)
{
	struct source *source = cookie;
	ZSTD_outBuffer out = { bytes, LESSER(size, BLOCK_BYTES) };
	while (!out.pos && !source->has_failed) {
		if (source->in.pos == source->in.size)
			refill(source);
		if (!source->in.size && !source->is_within_frame)
			return ferror(source->file) ? -1 : 0;
		decode(source, &out);
		source->has_failed |= !source->in.size && !out.pos;
	}
	return out.pos ? (ssize_t)out.pos : -1;
}

static int close_source(void *cookie)
{
	SCOPED(memory) struct source *source = cookie;
	ZSTD_freeDStream(source->zstd);
	if (source->is_gzip)
		inflateEnd(&source->gzip);
	return fclose(source->file);
}

struct error *compressed_open(const char *path, FILE **out)
{
	FILE *file = file_open_input(path);
	if (!file)
		return error_from_errno(errno, "cannot open %s", path);
	struct source *source = NEW(struct source);
	source->file = file;
	refill(source);
	source->is_gzip = has_magic(source->block, source->in.size, GZIP_MAGIC);
	bool is_ready = !source->is_gzip || inflateInit2(&source->gzip, GZIP_WINDOW_BITS) == Z_OK;
	if (has_magic(source->block, source->in.size, ZSTD_MAGIC))
		is_ready = (source->zstd = ZSTD_createDStream());
	cookie_io_functions_t functions = { .read = read_source, .close = close_source };
	FILE *stream = is_ready ? fopencookie(source, "r", functions) : NULL;
	if (!stream) {
		close_source(source);
		return error_from_errno(ENOMEM, "cannot open %s", path);
	}
	*out = stream;
	return NULL;
}
