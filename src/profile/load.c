/// Reads a profile file: checks and decompresses each chunk, and decodes its columns into the tables.
#include "profile/store.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/varint.h"
#include "profile/chunk.h"
#include "profile/validate.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

/// A file may unpack to this many bytes, plus this many times its own size.
enum {
	FREE_BYTES = 256 << 20,
	MAX_EXPANSION = 4096
};

static const char *const packed_names[PACKED_TABLE_COUNT] = {
	[PACKED_CELLS] = "cells", [PACKED_HISTOGRAM] = "shapes", [PACKED_SITE_RSS] = "footprints"
};

struct reader {
	FILE *file;
	struct profile *profile;
	unsigned parts;
	ZSTD_DCtx *zstd;
	struct buffer packed, plain;
	/// The headers and contents of chunks that are decoded last, so that only one such table is unpacked
	/// at a time.
	struct buffer deferred[PACKED_TABLE_COUNT];
	uint64_t allowance_bytes;
	bool has_run, ended;
};

static void drop_reader(struct reader *reader)
{
	profile_free(reader->profile);
	ZSTD_freeDCtx(reader->zstd);
	array_free(&reader->packed);
	array_free(&reader->plain);
	for (size_t i = 0; i < PACKED_TABLE_COUNT; i++)
		array_free(&reader->deferred[i]);
}

static struct error *spend(struct reader *reader, uint64_t bytes)
{
	if (bytes > reader->allowance_bytes)
		return error_new("unpacks to over %d times the size of the file", MAX_EXPANSION);
	reader->allowance_bytes -= bytes;
	return NULL;
}

static struct error *read_strings(struct reader *reader)
{
	const char *at = (char *)reader->plain.items, *end = at + reader->plain.count;
	if (at < end && end[-1])
		return error_new("is malformed");
	for (size_t length; at < end; at += length + 1) {
		length = strlen(at);
		TRY(spend(reader, length + 1 + sizeof at));
		string_pool_append(&reader->profile->strings, at, length);
	}
	return NULL;
}

struct rows {
	const struct table *table;
	char *first;
	uint64_t first_index, count;
};

static bool decode_column(struct rows rows, struct column column, const uint8_t *at, const uint8_t *end)
{
	uint64_t value = 0, stored;
	const size_t row_size = rows.table->row_size;
	const uint64_t largest = UINT64_MAX >> (64 - 8 * column.size);
	for (size_t i = 0; i < rows.count; i++) {
		if (!varint_get(&at, end, &stored))
			return false;
		value = column.coding == CODING_PLAIN   ? stored
			: column.coding == CODING_DELTA ? value + zigzag_decode(stored)
							: rows.first_index + i - stored;
		if (value > largest)
			return false;
		column_set(&column, rows.first + i * row_size, value);
	}
	return at == end;
}

static bool decode_columns(struct rows rows, const uint8_t *at, const uint8_t *end)
{
	for (uint64_t coding, size; at < end; at += size) {
		const char *name = (const char *)at;
		at = memchr(at, '\0', (size_t)(end - at));
		if (!at++ || !varint_get(&at, end, &coding) || !varint_get(&at, end, &size) ||
		    size > (size_t)(end - at))
			return false;

		const struct column *known = rows.table->columns;
		while (known->name && strcmp(known->name, name) != 0)
			known++;
		struct column column = *known;
		column.coding = (enum coding)coding;
		if (known->name && (coding > CODING_BACK || !decode_column(rows, column, at, at + size)))
			return false;
	}
	return true;
}

static struct error *read_rows(struct reader *reader, const struct table *table)
{
	const uint8_t *at = reader->plain.items, *end = at + reader->plain.count;
	struct rows rows = { .table = table };
	if (!varint_get(&at, end, &rows.first_index) || !varint_get(&at, end, &rows.count) || !rows.count ||
	    rows.count > (table->single ? 1 : CHUNK_MAX_ROWS))
		return error_new("is malformed");
	TRY(spend(reader, rows.count * table->row_size));

	struct any_array *array = table_array(table, reader->profile);
	if (!array) {
		rows.first = memset(table_rows(table, reader->profile).items, 0, table->row_size);
	} else if (rows.first_index == array->count) {
		rows.first = any_array_extend(array, rows.count, table->row_size);
	} else {
		return error_new("is out of order");
	}
	if (!decode_columns(rows, at, end)) {
		if (array)
			array->count = rows.first_index;
		return error_new("is malformed");
	}
	reader->has_run |= table == table_named("run");
	return NULL;
}

static struct error *decode_chunk(struct reader *reader, const struct chunk_header *header,
				  const void *packed)
{
	array_reserve(&reader->plain, header->plain_bytes);
	reader->plain.count = header->plain_bytes;
	if (ZSTD_decompressDCtx(reader->zstd, reader->plain.items, header->plain_bytes, packed,
				header->packed_bytes) != header->plain_bytes)
		return error_new("is malformed");
	const struct table *table = table_named(header->name);
	return table ? read_rows(reader, table) : read_strings(reader);
}

static void pack_table(struct reader *reader, enum packed_table which)
{
	struct profile *profile = reader->profile;
	const struct buffer *chunks = &reader->deferred[which];
	const struct table *table = table_named(packed_names[which]);
	struct chunk_header header;
	for (size_t at = 0; at < chunks->count; at += sizeof header + header.packed_bytes) {
		memcpy(&header, chunks->items + at, sizeof header);
		SCOPED(error)
		struct error *err = decode_chunk(reader, &header, chunks->items + at + sizeof header);
		if (err && !profile->damage)
			profile->damage = string_format("a chunk of its %s %s", table->name, error_text(err));
		if (err)
			break;
	}
	profile_validate_table(profile, table);
	profile->packed[which] =
		packed_rows_new(table_rows(table, profile), table->row_size, profile->sites.count);
	any_array_free(table_array(table, profile));
}

static struct error *read_chunk(struct reader *reader)
{
	struct chunk_header header;
	if (fread(&header, sizeof header, 1, reader->file) != 1)
		return error_new("is cut short");
	if (header.packed_bytes > ZSTD_COMPRESSBOUND(CHUNK_MAX_BYTES) ||
	    header.plain_bytes > CHUNK_MAX_BYTES || header.name[sizeof header.name - 1])
		return error_new("is damaged");
	array_reserve(&reader->packed, header.packed_bytes);
	if (fread(reader->packed.items, 1, header.packed_bytes, reader->file) != header.packed_bytes)
		return error_new("is cut short");
	if (chunk_checksum(&header, reader->packed.items) != header.checksum)
		return error_new("is damaged (its checksum is wrong)");
	reader->allowance_bytes += (uint64_t)header.packed_bytes * MAX_EXPANSION;

	const struct table *table = table_named(header.name);
	reader->ended = strcmp(header.name, END_CHUNK) == 0;
	if (table ? !(table->part & reader->parts) : strcmp(header.name, STRINGS_CHUNK) != 0)
		return NULL;
	for (size_t i = 0; reader->parts & PART_PACKED && i < PACKED_TABLE_COUNT; i++) {
		if (strcmp(header.name, packed_names[i]) == 0) {
			buffer_add(&reader->deferred[i], &header, sizeof header);
			buffer_add(&reader->deferred[i], reader->packed.items, header.packed_bytes);
			return NULL;
		}
	}
	return decode_chunk(reader, &header, reader->packed.items);
}

static struct error *read_header(FILE *file)
{
	struct file_header header = { 0 };
	size_t got = fread(&header, 1, sizeof header, file);
	if (ferror(file))
		return error_from_errno(errno, "cannot read it");
	if (!got)
		return error_new("the file is empty");
	if (memcmp(header.magic, PROFILE_MAGIC, LESSER(got, sizeof header.magic)) != 0)
		return error_new("this is not a heaptally profile");
	if (got < sizeof header)
		return error_new("the file is cut short within its header");
	if (!header.version)
		return error_new("its header is damaged");
	if (header.version > PROFILE_VERSION)
		return error_new(
			"it has format version %u, which needs a newer heaptally (this one reads up to %d)",
			header.version, PROFILE_VERSION);
	return NULL;
}

static struct error *read_profile(FILE *file, unsigned parts, struct profile **out)
{
	TRY(read_header(file));
	SCOPED(reader)
	struct reader reader = { .file = file,
				 .profile = NEW(struct profile),
				 .parts = parts | PART_CORE | PART_NAMES,
				 .zstd = ZSTD_createDCtx(),
				 .allowance_bytes = FREE_BYTES };
	profile_add_blanks(reader.profile);

	for (size_t number = 1; !reader.ended; number++) {
		SCOPED(error) struct error *err = read_chunk(&reader);
		if (!err)
			continue;
		if (!reader.has_run)
			return error_new("chunk %zu %s", number, error_text(err));
		reader.profile->damage = string_format("chunk %zu %s", number, error_text(err));
		break;
	}
	if (!reader.has_run)
		return error_new("it describes no run");
	profile_validate(reader.profile);
	for (enum packed_table which = PACKED_TABLE_COUNT; parts & PART_PACKED && which--;)
		pack_table(&reader, which);
	if (reader.profile->run.inspected)
		reader.profile->resources.items[RESOURCE_HEAP].missing =
			MISSING_ALLOCATED | MISSING_TEMPORARY | MISSING_HISTORY;
	*out = TAKE(reader.profile);
	return NULL;
}

struct error *profile_load(const char *path, unsigned parts, struct profile **out)
{
	SCOPED(file) FILE *file = file_open_input(path);
	if (!file)
		return error_from_errno(errno, "cannot open %s", path);
	return error_wrap(read_profile(file, parts, out), "reading %s", path);
}

struct error *profile_parse(const void *bytes, size_t size, unsigned parts, struct profile **out)
{
	SCOPED(file) FILE *file = fmemopen((void *)bytes, size, "r");
	if (!file)
		return error_from_errno(errno, "cannot read the profile");
	return read_profile(file, parts, out);
}
