/// Writes a profile file: encodes the tables column by column, and compresses the chunks on several threads.
#include "profile/store.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/varint.h"
#include "profile/chunk.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <zstd.h>

enum {
	ZSTD_LEVEL = 1,
	MAX_WORKERS = 4,
	SITES_PER_WORKER = 4096,
	/// Rows are read once for each column, so those of a chunk should fit in a core's own cache.
	CHUNK_ROW_BYTES = 512 << 10,
	STRINGS_CHUNK_BYTES = 4 << 20
};

/// Rows that become one chunk.
struct job {
	const struct table *table;
	const char *rows;
	size_t first_row, row_count;
	struct buffer chunk;
};

struct job_list {
	ARRAY(struct job) jobs;
	atomic_size_t next;
};

/// Scratch space of one thread.
struct packer {
	ZSTD_CCtx *zstd;
	struct buffer plain, column;
};

static void drop_packer(struct packer *packer)
{
	ZSTD_freeCCtx(packer->zstd);
	array_free(&packer->plain);
	array_free(&packer->column);
}

/// Compresses `plain` onto the end of the chunk. Each flush lets zstd fit its codes to one column.
static void compress(struct packer *packer, const struct buffer *plain, ZSTD_EndDirective directive,
		     struct buffer *chunk)
{
	if (!packer->zstd) {
		packer->zstd = ZSTD_createCCtx();
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	}
	array_reserve(chunk, chunk->count + ZSTD_compressBound(plain->count) + 64);
	ZSTD_inBuffer in = { plain->items, plain->count, 0 };
	ZSTD_outBuffer out = { chunk->items, chunk->capacity, chunk->count };
	size_t left = ZSTD_compressStream2(packer->zstd, &out, &in, directive);
	assert(left == 0);
	chunk->count = out.pos;
}

static size_t begin_chunk(struct buffer *out)
{
	array_extend(out, sizeof(struct chunk_header));
	return out->count;
}

static void end_chunk(struct buffer *out, size_t frame_start, const char *name, size_t plain_bytes)
{
	struct chunk_header header = { .packed_bytes = (uint32_t)(out->count - frame_start),
				       .plain_bytes = (uint32_t)plain_bytes };
	memcpy(header.name, name, strnlen(name, sizeof header.name - 1));
	header.checksum = chunk_checksum(&header, out->items + frame_start);
	memcpy(out->items + frame_start - sizeof header, &header, sizeof header);
}

/// Inlined for each common size and coding, so that the loop tests neither.
static inline __attribute__((always_inline)) void encode_as(const struct job *job, struct column column,
							    struct buffer *out)
{
	array_reserve(out, job->row_count * VARINT_MAX_BYTES);
	uint8_t *at = out->items;
	uint64_t previous = 0, any = 0;
	const size_t row_size = job->table->row_size, end = job->first_row + job->row_count;
	const char *row = job->rows + job->first_row * row_size;
	for (size_t index = job->first_row; index < end; index++, row += row_size) {
		__builtin_prefetch((const void *)((uintptr_t)row + column.offset + 24 * row_size));
		uint64_t value = column_get(&column, row);
		at = varint_put(at, column.coding == CODING_PLAIN   ? value
				    : column.coding == CODING_DELTA ? zigzag_encode(value - previous)
								    : index - value);
		previous = value;
		any |= value;
	}
	out->count = any ? (size_t)(at - out->items) : 0;
}

/// Leaves `out` empty if every value is 0, which is what a missing column means.
static void encode_column(const struct job *job, struct column column, struct buffer *out)
{
	if (column.coding == CODING_PLAIN && column.size == 8)
		encode_as(job, (struct column){ .offset = column.offset, .size = 8 }, out);
	else if (column.coding == CODING_PLAIN && column.size == 4)
		encode_as(job, (struct column){ .offset = column.offset, .size = 4 }, out);
	else
		encode_as(job, column, out);
}

static void pack_rows(struct packer *packer, struct job *job)
{
	size_t start = begin_chunk(&job->chunk), plain_bytes = 0;
	struct buffer *plain = &packer->plain;
	plain->count = 0;
	buffer_add_varint(plain, job->first_row);
	buffer_add_varint(plain, job->row_count);
	for (const struct column *column = job->table->columns; column->name; column++) {
		encode_column(job, *column, &packer->column);
		if (!packer->column.count)
			continue;
		buffer_add(plain, column->name, strlen(column->name) + 1);
		buffer_add_varint(plain, column->coding);
		buffer_add_varint(plain, packer->column.count);
		buffer_add(plain, packer->column.items, packer->column.count);
		compress(packer, plain, ZSTD_e_flush, &job->chunk);
		plain_bytes += plain->count;
		plain->count = 0;
	}
	compress(packer, plain, ZSTD_e_end, &job->chunk);
	end_chunk(&job->chunk, start, job->table->name, plain_bytes + plain->count);
}

static void *pack_jobs(void *argument)
{
	struct job_list *list = argument;
	SCOPED(packer) struct packer packer = { 0 };
	for (size_t i; (i = list->next++) < list->jobs.count;)
		pack_rows(&packer, &list->jobs.items[i]);
	return NULL;
}

static void list_jobs(const struct profile *profile, unsigned parts, struct job_list *list)
{
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++) {
		if (!(table->part & parts))
			continue;
		struct any_array rows = table_rows(table, profile);
		size_t step = LESSER(CHUNK_ROW_BYTES / table->row_size, (size_t)CHUNK_MAX_ROWS);
		for (size_t first = table->has_blank; first < rows.count; first += step)
			array_add(&list->jobs, { .table = table,
						 .rows = rows.items,
						 .first_row = first,
						 .row_count = LESSER(rows.count - first, step) });
	}
}

static void drop_job_list(struct job_list *list)
{
	ARRAY_EACH(job, &list->jobs)
		array_free(&job->chunk);
	array_free(&list->jobs);
}

static void pack_plain(struct packer *packer, const char *name, struct buffer *out)
{
	size_t start = begin_chunk(out);
	compress(packer, &packer->plain, ZSTD_e_end, out);
	end_chunk(out, start, name, packer->plain.count);
	packer->plain.count = 0;
}

static void pack_strings(struct packer *packer, const struct string_pool *strings, struct buffer *out)
{
	for (size_t i = 1; i < strings->texts.count; i++) {
		const char *text = strings->texts.items[i];
		buffer_add(&packer->plain, text, strnlen(text, CHUNK_MAX_BYTES - STRINGS_CHUNK_BYTES - 1));
		buffer_add(&packer->plain, "", 1);
		if (packer->plain.count >= STRINGS_CHUNK_BYTES || i + 1 == strings->texts.count)
			pack_plain(packer, STRINGS_CHUNK, out);
	}
}

static struct error *write_chunks_of(int fd, const struct table *table, const struct job_list *list)
{
	ARRAY_EACH(job, &list->jobs)
		if (job->table == table)
			TRY(file_write_all(fd, job->chunk.items, job->chunk.count));
	return NULL;
}

static struct error *write_file(int fd, const struct profile *profile, const struct job_list *bulk,
				const struct job_list *names)
{
	SCOPED(packer) struct packer packer = { 0 };
	SCOPED(array) struct buffer bytes = { 0 };
	buffer_add(&bytes, &(struct file_header){ PROFILE_MAGIC, PROFILE_VERSION },
		   sizeof(struct file_header));
	pack_strings(&packer, &profile->strings, &bytes);
	TRY(file_write_all(fd, bytes.items, bytes.count));

	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++)
		TRY(write_chunks_of(fd, table, table->part == PART_NAMES ? names : bulk));

	bytes.count = 0;
	pack_plain(&packer, END_CHUNK, &bytes);
	return file_write_all(fd, bytes.items, bytes.count);
}

struct error *profile_save(struct profile *profile, const char *path, const struct save_options *options)
{
	SCOPED(replacement) struct replacement *file = NULL;
	TRY(replacement_open_private(path, &file));

	SCOPED(job_list) struct job_list bulk = { 0 };
	list_jobs(profile, PART_ALL & ~PART_NAMES, &bulk);
	pthread_t workers[MAX_WORKERS];
	size_t wanted = LESSER(profile->sites.count / SITES_PER_WORKER, (size_t)MAX_WORKERS), started = 0;
	wanted = LESSER(wanted, (size_t)sysconf(_SC_NPROCESSORS_ONLN) - 1);
	while (started < wanted && pthread_create(&workers[started], NULL, pack_jobs, &bulk) == 0)
		started++;

	if (options && options->meanwhile)
		options->meanwhile(profile, options->context);
	SCOPED(job_list) struct job_list names = { 0 };
	list_jobs(profile, PART_NAMES, &names);
	pack_jobs(&names);
	pack_jobs(&bulk);
	while (started)
		pthread_join(workers[--started], NULL);

	TRY(error_wrap(write_file(replacement_fd(file), profile, &bulk, &names), "%s", path));
	return replacement_commit(file, options && options->durable);
}
