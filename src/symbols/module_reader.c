/// Resolves the addresses of one module to names, and remembers them.
#include "symbols/module_reader.h"

#include "base/memory.h"
#include "base/units.h"
#include "symbols/fault_guard.h"
#include "symbols/name_cache.h"

#include <string.h>

/// What an open module is charged at least, which also bounds the number of descriptors.
#define BASE_BYTES MIB

struct module_reader *module_reader_new(void)
{
	struct module_reader *reader = NEW(struct module_reader);
	reader->known = profile_new();
	reader->places.profile = reader->known;
	return reader;
}

void module_reader_close(struct module_reader *reader)
{
	debug_info_free(TAKE(reader->debug_info));
	symbol_table_free(TAKE(reader->symbols));
	module_files_free(TAKE(reader->files));
}

void module_reader_free(struct module_reader *reader)
{
	if (!reader)
		return;
	module_reader_close(reader);
	drop_place_index(&reader->places);
	map_free(&reader->frame_by_address);
	profile_free(reader->known);
	free(reader->cache_key);
	free(reader->detail);
	free(reader);
}

size_t module_reader_open_bytes(const struct module_reader *reader)
{
	if (!reader->files)
		return 0;
	return BASE_BYTES + module_files_inflated_bytes(reader->files) +
	       (reader->debug_info ? debug_info_heap_bytes(reader->debug_info) : 0);
}

uint32_t module_reader_place(const struct module_reader *reader, uint64_t address)
{
	return reader->known->frames.items[map_get(&reader->frame_by_address, address)].place;
}

static void set_source(struct module_reader *reader, enum module_names source, char *detail)
{
	reader->source = source;
	free(reader->detail);
	reader->detail = detail;
}

/// `reason` says why the debug information is of no use, or is NULL if there is none.
static void use_symbols(struct module_reader *reader, const char *reason)
{
	const struct module_files *files = reader->files;
	set_source(reader, NAMES_SYMBOLS,
		   string_format("symbols of %s%s%s%s",
				 (files->separate ? files->separate : files->binary)->path,
				 reason ? "; " : "", reason ? reason : "", files->search_log));
}

static void load_cached(struct module_reader *reader)
{
	struct profile *cached = name_cache_load(reader->cache_key);
	if (!cached)
		return;
	drop_place_index(&reader->places);
	profile_free(reader->known);
	reader->known = cached;
	reader->places = (struct place_index){ .profile = cached };
	ROWS_EACH(frame, &cached->frames)
		map_put(&reader->frame_by_address, frame->address, (uint32_t)(frame - cached->frames.items));
}

static bool knows_nothing(const struct module_reader *reader)
{
	return reader->known->frames.count == 1;
}

/// The names that were found while the file was whole stay true.
static void lose_file(struct module_reader *reader, const char *reason)
{
	reader->has_file = false;
	if (knows_nothing(reader))
		set_source(reader, NAMES_NONE, string_copy(reason));
	else if (!strstr(reader->detail, reason))
		set_source(reader, reader->source,
			   string_format("%s; later frames have no names; %s", reader->detail, reason));
}

static void open_files(struct module_reader *reader, const struct profile *profile,
		       const struct module *module, const struct resolve_options *resolving)
{
	struct module_files *files = module_files_open(profile, module, &resolving->search);
	if (!files->binary && !files->separate) {
		lose_file(reader, files->search_log + strspn(files->search_log, "; "));
		module_files_free(files);
		return;
	}
	reader->files = files;
	reader->has_file = true;
	reader->is_partial |= files->lacks_shared;
	const struct elf_file *dwarf = module_files_dwarf(files);
	if (dwarf)
		set_source(reader, NAMES_DEBUG_INFO,
			   string_format("debug information in %s%s", dwarf->path, files->search_log));
	else
		use_symbols(reader, NULL);

	// An entry holds the names from one set of files only.
	SCOPED(memory) char *key = resolving->use_cache ? name_cache_key(files) : NULL;
	if (knows_nothing(reader) && key) {
		free(reader->cache_key);
		reader->cache_key = TAKE(key);
		load_cached(reader);
	} else if (reader->cache_key && (!key || strcmp(key, reader->cache_key) != 0)) {
		free(TAKE(reader->cache_key));
	}
}

static void remove_known(const struct module_reader *reader, struct batch *batch)
{
	size_t kept = 0;
	ARRAY_EACH(item, batch)
		if (!map_get(&reader->frame_by_address, item->address))
			batch->items[kept++] = *item;
	batch->count = kept;
}

static int compare_lookups(const void *left, const void *right)
{
	return COMPARE(((const struct lookup *)left)->address, ((const struct lookup *)right)->address);
}

static void sort_distinct(struct batch *batch)
{
	array_sort(batch, compare_lookups);
	size_t kept = 0;
	ARRAY_EACH(item, batch)
		if (!kept || item->address != batch->items[kept - 1].address)
			batch->items[kept++] = *item;
	batch->count = kept;
}

static void read_debug_info(struct module_reader *reader, struct batch *batch,
			    const struct resolve_options *resolving)
{
	if (!reader->debug_info) {
		SCOPED(error)
		struct error *err = debug_info_open(reader->files, reader->symbols, &reader->debug_info);
		if (err) {
			use_symbols(reader, error_text(err));
			return;
		}
	}
	debug_info_resolve(reader->debug_info, batch, &reader->places, resolving->advance,
			   resolving->context);
	const char *missing = debug_info_missing_file(reader->debug_info);
	if (missing && !strstr(reader->detail, missing)) {
		reader->is_partial = true;
		set_source(reader, NAMES_DEBUG_INFO,
			   string_format("%s; inlined functions are missing without %s", reader->detail,
					 missing));
	}
}

static void read_names(struct module_reader *reader, struct batch *batch,
		       const struct resolve_options *resolving)
{
	sort_distinct(batch);
	if (!reader->symbols)
		reader->symbols = symbol_table_new(reader->files);
	symbol_table_resolve(reader->symbols, batch, &reader->known->strings);
	if (reader->source == NAMES_DEBUG_INFO)
		read_debug_info(reader, batch, resolving);
	if (fault_guard_tripped() || module_files_changed(reader->files)) {
		module_reader_close(reader);
		lose_file(reader, "the file changed while it was being read");
		return;
	}

	ARRAY_EACH(item, batch) {
		struct frame frame = { .address = item->address,
				       .place = place_index_add(&reader->places, item->place) };
		map_put(&reader->frame_by_address, item->address,
			(uint32_t)array_add(&reader->known->frames, frame));
	}
	if (reader->cache_key && reader->source == NAMES_DEBUG_INFO && !reader->is_partial)
		name_cache_store(reader->cache_key, reader->known);
}

void module_reader_resolve(struct module_reader *reader, const struct profile *profile,
			   const struct module *module, struct batch *batch,
			   const struct resolve_options *resolving)
{
	remove_known(reader, batch);
	if (!batch->count)
		return;
	if (reader->files && module_files_changed(reader->files))
		module_reader_close(reader);
	fault_guard_begin();
	if (!reader->files) {
		open_files(reader, profile, module, resolving);
		remove_known(reader, batch);
	}
	if (reader->files && batch->count)
		read_names(reader, batch, resolving);
	fault_guard_end();
	// Pages that we share with a running program would lower its proportional resident size.
	if (reader->files)
		module_files_release_pages(reader->files);
}
