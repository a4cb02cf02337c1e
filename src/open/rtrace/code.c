/// Relates the addresses in an sp-rtrace trace to the files that were mapped there.
#include "open/rtrace/code.h"

#include "base/memory.h"
#include "symbols/elf_file.h"
#include "symbols/symbolizer.h"

#include <string.h>

static bool find_segment(const struct elf_file *file, uint64_t bytes, struct code_segment *out)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(file->elf, &header))
		return false;
	uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
	bool found = false;
	GElf_Phdr part;
	for (int i = 0; gelf_getphdr(file->elf, i, &part); i++) {
		if (part.p_type != PT_LOAD || !(part.p_flags & PF_X))
			continue;
		struct code_segment segment = { part.p_vaddr & ~page_mask,
						(part.p_vaddr + part.p_memsz + page_mask) & ~page_mask,
						header.e_type == ET_EXEC };
		if (!found || segment.end - segment.start == bytes)
			*out = segment;
		found = true;
	}
	return found;
}

bool code_segment_find(const char *path, struct code_segment *out)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	SCOPED(error) struct error *err = elf_file_open(path, &file);
	return !err && find_segment(file, 0, out);
}

/// A trace does not identify its files, so the one that is at the path now is taken for the one that ran.
static struct located_mapping locate(struct frame_index *index, const struct trace_mapping *mapping)
{
	struct profile *profile = index->profile;
	SCOPED(memory) char *path = string_format("%s%s", index->root ? index->root : "", mapping->path);
	struct code_segment segment = { 0 };
	uint64_t bytes = mapping->end - mapping->start;
	struct module module = { .path = profile_intern(profile, mapping->path) };
	SCOPED(elf_file) struct elf_file *file = NULL;
	SCOPED(error) struct error *err = elf_file_open(path, &file);
	if (!err) {
		module.build_id = profile_intern(profile, file->build_id);
		module.file_bytes = (uint64_t)file->status.st_size;
		module.modified_ns = elf_file_modified_ns(file);
	}
	if (!err && find_segment(file, bytes, &segment) && segment.end - segment.start != bytes)
		profile_note(
			profile, "changed", 0,
			"The code in %s is not of the size that was traced, so names from it may be wrong.",
			path);
	return (struct located_mapping){
		.module = (uint32_t)array_add(&profile->modules, module),
		.bias = segment.is_fixed ? 0 : mapping->start - segment.start,
	};
}

uint32_t frame_index_get(struct frame_index *index, uint64_t address)
{
	uint32_t row = map_get(&index->by_address, address);
	if (row)
		return row;
	struct frame frame = { .address = address - 1 };
	const struct trace_mapping *mapping = trace_mapping_at(index->trace, frame.address);
	if (mapping) {
		array_extend(&index->mappings, index->trace->mappings.count - index->mappings.count);
		struct located_mapping *located =
			&index->mappings.items[mapping - index->trace->mappings.items];
		if (!located->module)
			*located = locate(index, mapping);
		frame.module = located->module;
		frame.address -= located->bias;
	}
	row = (uint32_t)array_add(&index->profile->frames, frame);
	map_put(&index->by_address, address, row);
	return row;
}

void frame_index_resolve(struct frame_index *index)
{
	struct symbolizer_options options = { .sysroot = index->root };
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	symbolizer_resolve(symbolizer, index->profile);
}

void drop_frame_index(struct frame_index *index)
{
	map_free(&index->by_address);
	array_free(&index->mappings);
}

static const char *find_last(const char *text, const char *word)
{
	const char *last = NULL;
	for (const char *at = text; (at = strstr(at, word)); at++)
		last = at;
	return last;
}

/// Where the arguments of the function in the first `length` bytes start.
static size_t name_length(const char *text, size_t length)
{
	const char *close = memrchr(text, ')', length);
	for (size_t depth = 0, at = close ? (size_t)(close - text) + 1 : 0; at--;) {
		depth += (size_t)((text[at] == ')') - (text[at] == '('));
		if (!depth)
			return at ? at : length;
	}
	return length;
}

struct frame_name frame_name_parse(const char *description)
{
	struct frame_name name = { 0 };
	SCOPED(memory) char *text = string_format(" %s", description);
	const char *at = find_last(text, " at "), *from = strstr(text, " from ");
	const char *end = from ? from : at ? at : strchr(text, '\0');
	if (from) {
		name.module = string_copy(from + strlen(" from "));
	} else if (at) {
		name.file = string_copy(at + strlen(" at "));
		char *colon = strrchr(name.file, ':');
		if (colon) {
			name.line = (uint32_t)strtoul(colon + 1, NULL, 10);
			*colon = '\0';
		}
	}
	if (end > text + 1 && strcmp(description, "in ??") != 0)
		name.function = string_copy_n(text + 1, name_length(text + 1, (size_t)(end - text) - 1));
	return name;
}

void drop_frame_name(struct frame_name *name)
{
	free(name->function);
	free(name->file);
	free(name->module);
}
