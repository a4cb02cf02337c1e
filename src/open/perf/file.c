/// The framing of perf.data: its header and sections, the form for pipes, and compressed records.
#include "open/perf/file.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#define MAX_SECTION_BYTES (64 * MIB)

enum {
	PIPE_HEADER_BYTES = 16,
	/// Twice the largest record.
	BLOCK_BYTES = 128 << 10,
	UPDATE_OF_NAME = 2,
};

struct section {
	uint64_t offset, bytes;
};

/// What follows the magic and the header's size, except in a pipe.
struct file_header {
	uint64_t attr_bytes;
	struct section attrs, data, unused;
	uint64_t features; ///< The first 64 bits, which hold all that we read.
};

struct reader {
	struct perf_file *file;
	FILE *stream;
	off_t records_offset; ///< Where the records start; -1 in a pipe.
	uint64_t read_bytes; ///< Of the records.
	uint64_t section_bytes; ///< Of all sections so far.
	ZSTD_DStream *zstd; ///< One stream runs through all compressed records.
	struct buffer inflated; ///< The start of a record whose rest is still compressed.
	struct buffer block;
};

static void drop_reader(struct reader *reader)
{
	drop_file(&reader->stream);
	ZSTD_freeDStream(reader->zstd);
	array_free(&reader->inflated);
	array_free(&reader->block);
}

void drop_perf_file(struct perf_file *file)
{
	drop_perf_header(&file->header);
	drop_perf_order(&file->order);
	free(file->damage);
}

/// The result lives in `room`.
static struct error *read_section(struct reader *reader, struct section section, struct buffer *room,
				  struct cursor *out)
{
	if (section.bytes > MAX_SECTION_BYTES - reader->section_bytes)
		return error_new("its header may have at most %s", format_size(MAX_SECTION_BYTES).text);
	reader->section_bytes += section.bytes;
	array_reserve(room, section.bytes + 1);
	if (section.offset > INT64_MAX || fseeko(reader->stream, (off_t)section.offset, SEEK_SET) != 0 ||
	    fread(room->items, 1, section.bytes, reader->stream) != section.bytes)
		return error_new("its header refers to a part that is missing");
	*out = (struct cursor){ room->items, section.bytes };
	return NULL;
}

static struct section take_section(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);
	return (struct section){ offset, cursor_u64(cursor) };
}

static struct error *read_events(struct reader *reader, const struct file_header *header)
{
	SCOPED(array) struct buffer room = { 0 };
	struct cursor attrs = { 0 }, ids = { 0 };
	TRY(read_section(reader, header->attrs, &room, &attrs));
	while (attrs.left) {
		struct cursor attr = cursor_take(&attrs, header->attr_bytes - sizeof(struct section), 1);
		TRY(read_section(reader, take_section(&attrs), &reader->block, &ids));
		TRY(perf_header_add_event(&reader->file->header, attr, ids));
	}
	return NULL;
}

/// A file that was cut off has lost them, and is read without.
static struct error *read_features(struct reader *reader, const struct file_header *header)
{
	const uint64_t wanted = 1 << FEATURE_BUILD_IDS | 1 << FEATURE_HOST | 1 << FEATURE_KERNEL_RELEASE |
				1 << FEATURE_ARCH | 1 << FEATURE_COMMAND_LINE | 1 << FEATURE_EVENT_NAMES |
				1 << FEATURE_FOLDER;
	struct perf_file *file = reader->file;
	struct section entry = { header->data.offset + header->data.bytes, sizeof entry };
	for (uint64_t left = header->features; left; left &= left - 1, entry.offset += sizeof entry) {
		unsigned feature = (unsigned)__builtin_ctzll(left);
		if (!(wanted >> feature & 1))
			continue;
		struct cursor data = { 0 };
		SCOPED(error) struct error *err = read_section(reader, entry, &reader->block, &data);
		err = err ? err : read_section(reader, take_section(&data), &reader->block, &data);
		if (err) {
			file->damage = string_copy(error_text(err));
			break;
		}
		TRY(perf_header_add_feature(&file->header, feature, data));
		for (struct perf_record record;
		     feature == FEATURE_BUILD_IDS && perf_record_take(&data, &record);) {
			record.type = RECORD_BUILD_ID;
			perf_order_add(&file->order, &record);
		}
	}
	return NULL;
}

static struct error *take_record(struct perf_file *file, struct perf_record *record)
{
	struct cursor body = record->body;
	if (record->type < RECORD_FIRST_OF_PERF) {
		if (perf_record_identify(record, &file->header))
			perf_order_add(&file->order, record);
		else
			file->unknown_count += record->type == PERF_RECORD_SAMPLE;
	} else if (record->type == RECORD_ROUND) {
		perf_order_end_round(&file->order);
	} else if (record->type == RECORD_BUILD_ID || record->type == RECORD_AUXTRACE) {
		perf_order_add(&file->order, record);
	} else if (record->type == RECORD_ATTR) {
		struct cursor start = body;
		cursor_u32(&start); // The attributes begin with their type and their size.
		struct cursor attr = cursor_take(&body, cursor_u32(&start), 1);
		return perf_header_add_event(&file->header, attr, body);
	} else if (record->type == RECORD_FEATURE) {
		uint64_t feature = cursor_u64(&body);
		return perf_header_add_feature(&file->header, feature, body);
	} else if (record->type == RECORD_EVENT_UPDATE && cursor_u64(&body) == UPDATE_OF_NAME) {
		uint64_t id = cursor_u64(&body);
		perf_header_name_event(&file->header, id, cursor_text(body));
	}
	return NULL;
}

static struct error *take_compressed(struct reader *reader, struct perf_record *outer)
{
	struct cursor body = outer->body;
	if (outer->type == RECORD_COMPRESSED_PADDED)
		body = cursor_take(&outer->body, cursor_u64(&outer->body), 1);
	if (!reader->zstd && !(reader->zstd = ZSTD_createDStream()))
		return error_new("cannot start to decompress");
	array_reserve(&reader->inflated, BLOCK_BYTES);
	ZSTD_inBuffer in = { body.at, body.left };
	for (bool is_full = false; in.pos < in.size || is_full;) {
		ZSTD_outBuffer out = { reader->inflated.items, BLOCK_BYTES, reader->inflated.count };
		size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
		if (ZSTD_isError(result))
			return error_new("a compressed record is damaged: %s", ZSTD_getErrorName(result));
		is_full = out.pos == out.size;
		struct cursor records = { out.dst, out.pos };
		for (struct perf_record record; perf_record_take(&records, &record);)
			TRY(take_record(reader->file, &record));
		if (records.has_failed)
			return error_new("a compressed record has no valid size");
		memmove(out.dst, records.at, reader->inflated.count = records.left);
	}
	return NULL;
}

static struct error *read_exactly(struct reader *reader, void *bytes, size_t size)
{
	reader->read_bytes += size;
	if (fread(bytes, 1, size, reader->stream) == size)
		return NULL;
	return ferror(reader->stream) ? error_from_errno(errno, "it cannot be read")
				      : error_new("it is cut off");
}

static struct error *read_record(struct reader *reader)
{
	uint8_t *block = reader->block.items;
	struct perf_event_header header;
	TRY(read_exactly(reader, &header, sizeof header));
	if (header.size < sizeof header)
		return error_new("a record has no valid size");
	struct perf_record record = { header.type, header.misc, { block, header.size - sizeof header } };
	if (reader->records_offset >= 0)
		record.file_offset = (uint64_t)reader->records_offset + reader->read_bytes;
	TRY(read_exactly(reader, block, record.body.left));
	if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED_PADDED)
		return take_compressed(reader, &record);
	TRY(take_record(reader->file, &record));

	// These two are followed by data that their size leaves out.
	uint64_t left = record.type == RECORD_AUXTRACE       ? cursor_u64(&record.body)
			: record.type == RECORD_TRACING_DATA ? cursor_u32(&record.body)
							     : 0;
	for (; left; left -= LESSER(left, BLOCK_BYTES))
		TRY(read_exactly(reader, block, LESSER(left, BLOCK_BYTES)));
	return NULL;
}

static bool is_at_end(FILE *stream)
{
	return ungetc(getc(stream), stream) == EOF;
}

/// With `total_bytes` of 0 it reads to the end.
static void read_records(struct reader *reader, uint64_t total_bytes)
{
	SCOPED(progress) struct progress progress = progress_start();
	SCOPED(error) struct error *err = NULL;
	array_reserve(&reader->block, BLOCK_BYTES);
	reader->read_bytes = 0;
	reader->records_offset = ftello(reader->stream);
	reader->file->order.fd = fileno(reader->stream);
	uint64_t whole_bytes = 0;
	while (!err && (total_bytes ? reader->read_bytes < total_bytes : !is_at_end(reader->stream))) {
		whole_bytes = reader->read_bytes;
		err = read_record(reader);
		if (whole_bytes / MIB != reader->read_bytes / MIB)
			progress_show(&progress, "reading samples, %s%s%s",
				      format_size(reader->read_bytes).text, total_bytes ? " of " : "",
				      total_bytes ? format_size(total_bytes).text : "");
	}
	if (!err && reader->inflated.count)
		err = error_new("it is cut off");
	perf_order_finish(&reader->file->order);
	if (err) {
		free(reader->file->damage);
		reader->file->damage = string_format("%s, after %s of records", error_text(err),
						     format_size(whole_bytes).text);
	}
}

static struct error *read_sections(struct reader *reader)
{
	struct file_header header;
	TRY(read_exactly(reader, &header, sizeof header));
	if (ftello(reader->stream) < 0)
		return error_new(
			"this form of perf.data cannot come through a pipe; name the file, or record "
			"with '-o -'");
	TRY(read_events(reader, &header));
	if (header.data.bytes)
		TRY(read_features(reader, &header));
	else
		reader->file->damage = string_copy("perf did not finish writing it");
	if (header.data.offset > INT64_MAX ||
	    fseeko(reader->stream, (off_t)header.data.offset, SEEK_SET) != 0)
		return error_new("its header refers to a part that is missing");
	read_records(reader, header.data.bytes);
	return NULL;
}

struct error *perf_file_read(struct perf_file *file, const char *path)
{
	SCOPED(reader) struct reader reader = { file, file_open_input(path) };
	if (!reader.stream)
		return error_from_errno(errno, "cannot open it");
	struct {
		char magic[8];
		uint64_t header_bytes;
	} start;
	TRY(read_exactly(&reader, &start, sizeof start));
	if (memcmp(start.magic, PERF_MAGIC_BIG_ENDIAN, sizeof start.magic) == 0)
		return error_new(
			"it is from a big-endian machine, and only little-endian ones are supported");
	if (memcmp(start.magic, PERF_MAGIC, sizeof start.magic) != 0)
		return error_new(
			"it is in the first version of perf's format, and only the second is supported");
	if (start.header_bytes != PIPE_HEADER_BYTES)
		return read_sections(&reader);
	read_records(&reader, 0);
	return NULL;
}
