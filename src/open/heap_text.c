/// Reads the text form of heap profiles, which gperftools began and Go and jemalloc took over with changes.
///
/// gperftools and Go write `COUNT: BYTES [COUNT: BYTES] @ ADDRESS...` for each stack: in use, and then in
/// all. Go adds a comment with the name of each frame. jemalloc writes `@ ADDRESS...`, and then the figures
/// after `t*:`. gperftools and jemalloc end with a copy of /proc/PID/maps.
#include "base/memory.h"
#include "base/text.h"
#include "open/code_files.h"
#include "open/compressed.h"
#include "open/format.h"
#include "open/heap_dump.h"
#include "open/lines.h"

#include <ctype.h>
#include <inttypes.h>

#define HEAD "heap profile:"
#define JEMALLOC_HEAD "heap_v2/"

struct stack {
	struct amount in_use, allocated;
	size_t first_address, first_frame; ///< They reach to the next stack's.
};

struct reader {
	struct import import;
	struct code_files files;
	struct mapping_list mappings;
	ARRAY(struct stack) stacks;
	ARRAY(uint64_t) addresses;
	ARRAY(uint32_t) named_frames;
	const char *kind;
	uint64_t sample_bytes;
	bool is_jemalloc, is_go, has_allocated, has_end, is_in_mappings;
};

static void drop_reader(struct reader *reader)
{
	drop_code_files(&reader->files);
	drop_import(&reader->import);
	array_free(&reader->mappings);
	array_free(&reader->stacks);
	array_free(&reader->addresses);
	array_free(&reader->named_frames);
}

static bool recognises(const char *head, size_t size)
{
	(void)size;
	return starts_with(head, HEAD) || starts_with(head, JEMALLOC_HEAD);
}

/// Takes a decimal number, and the `end` that follows it.
static bool take_number(char **at, char end, uint64_t *number)
{
	*at += strspn(*at, " \t");
	if (!isdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, at, 10);
	*at += strspn(*at, " \t");
	return **at == end && (!end || ++*at);
}

static struct error *take_figures(char **at, struct stack *stack)
{
	if (take_number(at, ':', &stack->in_use.count) && take_number(at, '[', &stack->in_use.bytes) &&
	    take_number(at, ':', &stack->allocated.count) && take_number(at, ']', &stack->allocated.bytes))
		return NULL;
	return error_new("expected figures, as in '1: 64 [2: 128]'");
}

static struct error *read_head(struct reader *reader, char *line)
{
	struct stack total = { 0 };
	reader->is_jemalloc = starts_with(line, JEMALLOC_HEAD);
	if (!reader->is_jemalloc) {
		line += starts_with(line, HEAD) ? strlen(HEAD) : 0;
		TRY(take_figures(&line, &total));
		line += strspn(line, " \t@");
	}
	char *rate = strchr(line, '/');
	reader->is_go = starts_with(line, "heap/");
	if (!reader->is_go && !starts_with(line, JEMALLOC_HEAD) && strcmp(line, "heapprofile") != 0)
		return error_new("profiles of the kind '%.40s' are not supported", line);
	if (rate++ && !take_number(&rate, '\0', &reader->sample_bytes))
		return error_new("expected the distance between samples after the slash");
	reader->sample_bytes /= reader->is_go ? 2 : 1; // Go writes twice its rate.
	// A sample of tcmalloc's heap repeats the figures of what is in use.
	reader->has_allocated = reader->is_go || !reader->sample_bytes;
	reader->kind = reader->is_jemalloc ? "a heap dump of jemalloc's"
		       : reader->is_go     ? "a heap profile of Go's"
					   : "a heap profile of gperftools'";
	return NULL;
}

static struct error *read_stack(struct reader *reader, char *line)
{
	struct stack stack = { .first_address = reader->addresses.count,
			       .first_frame = reader->named_frames.count };
	if (!reader->is_jemalloc)
		TRY(take_figures(&line, &stack));
	line += strspn(line, " \t");
	if (*line++ != '@')
		return error_new("expected '@' and the addresses of a stack");
	for (char *end; *line; line = end) {
		array_add(&reader->addresses, strtoull(line, &end, 16));
		if (end == line)
			return error_new("expected an address");
	}
	array_add(&reader->stacks, stack);
	return NULL;
}

/// The first such line has the totals, which show whether jemalloc's option prof_accum was on.
static struct error *read_jemalloc_figures(struct reader *reader, char *line)
{
	struct stack total = { 0 };
	if (reader->stacks.count)
		return take_figures(&line, &reader->stacks.items[reader->stacks.count - 1]);
	TRY(take_figures(&line, &total));
	reader->has_allocated = total.allocated.count;
	return NULL;
}

/// `#  ADDRESS  FUNCTION+OFFSET  FILE:LINE`, with tabs between.
static void read_go_frame(struct reader *reader, char *line)
{
	struct imported_frame frame = { .module = "", .language = LANGUAGE_GO };
	frame.address = strtoull(line + 1, &line, 16);
	line += strspn(line, " \t");
	char *function = strsep(&line, " \t"), *offset = strrchr(function, '+');
	char *colon = line ? strrchr(line, ':') : NULL;
	if (offset)
		*offset = '\0';
	if (colon) {
		*colon = '\0';
		frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
	}
	frame.function = function;
	frame.file = line ? line + strspn(line, " \t") : "";
	array_add(&reader->named_frames, import_frame(&reader->import, &frame));
}

static void read_mapping(struct reader *reader, const char *line)
{
	struct profile *profile = reader->import.profile;
	struct file_mapping mapping;
	uint64_t inode;
	char access[5];
	int path_at = 0;
	// NOLINTNEXTLINE(cert-err34-c): a wrong number only leaves frames without names.
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.start,
		   &mapping.end, access, &mapping.offset, &inode, &path_at) != 5 ||
	    !strchr(access, 'x') || line[path_at] != '/')
		return;
	mapping.file = code_files_add(&reader->files, line + path_at, "", inode);
	mapping_list_put(&reader->mappings, mapping);
	if (!profile->run.command && !strstr(basename(line + path_at), ".so"))
		profile->run.command = profile_intern(profile, line + path_at);
}

static struct error *read_line(struct reader *reader, char *line)
{
	if (!reader->kind)
		return read_head(reader, line);
	if (strcmp(line, "MAPPED_LIBRARIES:") == 0)
		reader->has_end = reader->is_in_mappings = true;
	else if (reader->is_in_mappings)
		read_mapping(reader, line);
	else if (*line == '#' && starts_with(line + 1 + strspn(line + 1, " \t"), "0x"))
		read_go_frame(reader, line);
	else if (*line == '#')
		reader->has_end |= starts_with(line, "# runtime.MemStats");
	else if (reader->is_jemalloc && starts_with(line, "t*:"))
		return read_jemalloc_figures(reader, line + strlen("t*:"));
	else if (!reader->is_jemalloc || *line != 't') // That is one thread's part of the figures.
		return read_stack(reader, line);
	return NULL;
}

static void add_sites(struct reader *reader)
{
	SCOPED(array) ARRAY(uint32_t) frames = { 0 };
	array_add(&reader->stacks,
		  { .first_address = reader->addresses.count, .first_frame = reader->named_frames.count });
	for (const struct stack *stack = reader->stacks.items;
	     stack + 1 < reader->stacks.items + reader->stacks.count; stack++) {
		frames.count = 0;
		for (size_t i = stack->first_frame; i < stack[1].first_frame; i++)
			array_add(&frames, reader->named_frames.items[i]);
		bool is_named = frames.count;
		for (size_t i = stack->first_address; i < stack[1].first_address && !is_named; i++) {
			uint64_t call = reader->addresses.items[i] - 1;
			array_add(&frames,
				  code_files_frame(&reader->files, mapping_list_find(&reader->mappings, call),
						   call, NULL));
		}
		heap_dump_add(&reader->import, import_site(&reader->import, frames.items, frames.count),
			      heap_dump_scale(stack->in_use, reader->sample_bytes),
			      heap_dump_scale(reader->has_allocated ? stack->allocated : stack->in_use,
					      reader->sample_bytes));
	}
}

static struct error *read_heap_text(const char *path, struct profile **out)
{
	SCOPED(file) FILE *file = NULL;
	TRY(compressed_open(path, &file));
	SCOPED(reader) struct reader reader = { heap_dump_start() };
	struct profile *profile = reader.import.profile;
	reader.files = code_files_start(&reader.import, path);
	SCOPED(array) struct buffer room = { 0 };
	size_t number = 1;
	for (char *line; (line = line_read(file, &room)); number++) {
		TRY(error_wrap(line_check_length(&room), "reading %s: line %zu", path, number));
		line += strspn(line, " \t");
		bool is_cut = (feof(file) || ferror(file)) && !reader.has_end;
		if (*line && !is_cut)
			TRY(error_wrap(read_line(&reader, line), "reading %s: line %zu", path, number));
	}
	if (!reader.kind)
		return error_new("reading %s: it is cut off in its first line", path);
	if (ferror(file) || !reader.has_end)
		profile->damage = string_format("it is cut off or damaged at line %zu", number);
	if (!profile->run.command)
		profile->run.command = profile_intern(profile, basename(path));
	add_sites(&reader);
	if (!reader.is_go)
		code_files_resolve(&reader.files);
	*out = heap_dump_finish(&reader.import, reader.kind, reader.sample_bytes,
				reader.has_allocated ? 0 : MISSING_ALLOCATED);
	return NULL;
}

const struct input_format heap_text_format = { recognises, read_heap_text, .decompresses = true,
					       .reads_pipes = true };
