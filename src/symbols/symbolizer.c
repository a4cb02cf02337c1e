/// Gives a profile's native frames their names, lines and inlined callers.
#include "symbols/symbolizer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"
#include "symbols/holders.h"
#include "symbols/module_reader.h"
#include "symbols/notes.h"
#include "symbols/perf_map.h"
#include "symbols/stack_notes.h"
#include "symbols/variables.h"

#include <inttypes.h>
#include <string.h>

#define DEFAULT_DEBUGINFOD_LIMIT_NS (60 * NS_PER_S)
/// What the modules that stay open between calls may hold together.
#define MAX_OPEN_BYTES (48 * MIB)

struct symbolizer {
	const struct symbolizer_options *options;
	struct resolve_options resolving;
	/// A module's identity, as text, has the number of its reader.
	struct string_pool identities;
	ARRAY(struct module_reader *) readers;
	ARRAY(struct module_reader *) open; ///< The one that was used last comes last.

	const char *module_path; ///< For the progress display, like the counts.
	size_t done_frames, total_frames;
};

/// The rows of one module's frames.
struct frame_list {
	uint32_t *items;
	size_t count, capacity;
};

/// Copies places from a reader's profile to the caller's.
struct transfer {
	const struct profile *from;
	struct place_index *to;
	uint32_t *copies; ///< By row of `from`; 0 until it has been copied.
};

static void show_progress(void *context)
{
	const struct symbolizer *symbolizer = context;
	const struct symbolizer_options *options = symbolizer->options;
	if (options->progress)
		options->progress(options->context, symbolizer->module_path, symbolizer->done_frames,
				  symbolizer->total_frames);
}

static void advance(void *context, size_t address_count)
{
	struct symbolizer *symbolizer = context;
	symbolizer->done_frames += address_count;
	show_progress(symbolizer);
}

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	symbolizer->options = options;
	symbolizer->resolving = (struct resolve_options){ .search = { options->debug_dirs, options->sysroot },
							  .use_cache = !options->no_cache,
							  .advance = advance,
							  .context = symbolizer };
	uint64_t limit_ns =
		options->debuginfod_limit_ns ? options->debuginfod_limit_ns : DEFAULT_DEBUGINFOD_LIMIT_NS;
	if (options->debuginfod)
		symbolizer->resolving.search.remote = remote_new(limit_ns, show_progress, symbolizer);
	array_add(&symbolizer->readers, NULL); // The number 0 is the empty text's.
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	ARRAY_EACH(reader, &symbolizer->readers)
		module_reader_free(*reader);
	array_free(&symbolizer->readers);
	array_free(&symbolizer->open);
	string_pool_free(&symbolizer->identities);
	remote_free(symbolizer->resolving.search.remote);
	free(symbolizer);
}

static struct module_reader *reader_for(struct symbolizer *symbolizer, const struct profile *profile,
					const struct module *module)
{
	SCOPED(memory)
	char *identity =
		string_format("%s %" PRIu64 " %" PRIu64 " %s", profile_text(profile, module->build_id),
			      module->file_bytes, module->modified_ns, profile_text(profile, module->path));
	uint32_t number = string_pool_intern(&symbolizer->identities, identity);
	if (number == symbolizer->readers.count)
		array_add(&symbolizer->readers, module_reader_new());
	return symbolizer->readers.items[number];
}

/// Keeps open the most recent modules that fit together, so that one huge module does not push out libc.
static void limit_open(struct symbolizer *symbolizer, struct module_reader *used)
{
	size_t kept = 0, bytes = 0;
	ARRAY_EACH(reader, &symbolizer->open)
		if (*reader != used && module_reader_open_bytes(*reader))
			symbolizer->open.items[kept++] = *reader;
	symbolizer->open.count = kept;
	array_add(&symbolizer->open, used);
	for (size_t i = symbolizer->open.count; i--;) {
		size_t own_bytes = module_reader_open_bytes(symbolizer->open.items[i]);
		if (bytes + own_bytes > MAX_OPEN_BYTES)
			module_reader_close(symbolizer->open.items[i]);
		else
			bytes += own_bytes;
	}
}

/// Copies the callers first, since a place may refer only to earlier ones.
static uint32_t transfer_place(struct transfer *transfer, uint32_t row)
{
	const struct place *places = transfer->from->places.items;
	while (row && !transfer->copies[row]) {
		uint32_t next = row;
		while (places[next].inlined_into && !transfer->copies[places[next].inlined_into])
			next = places[next].inlined_into;
		struct place place = places[next];
		place.function =
			profile_intern(transfer->to->profile, profile_text(transfer->from, place.function));
		place.file = profile_intern(transfer->to->profile, profile_text(transfer->from, place.file));
		place.inlined_into = transfer->copies[place.inlined_into];
		transfer->copies[next] = place_index_add(transfer->to, place);
		if (!transfer->copies[next])
			return 0;
	}
	return transfer->copies[row];
}

/// How much a place tells: a point for each function and for each line.
static unsigned place_worth(const struct profile *profile, uint32_t row)
{
	unsigned worth = 0;
	for (; row; row = profile->places.items[row].inlined_into)
		worth += 1 + (profile->places.items[row].line != 0);
	return worth;
}

/// Names that a frame has give way only to better ones.
static void apply_names(const struct module_reader *reader, struct place_index *places, struct module *module,
			const struct frame_list *frames)
{
	struct profile *profile = places->profile;
	SCOPED(memory) uint32_t *copies = NEW_ARRAY(uint32_t, reader->known->places.count);
	struct transfer transfer = { reader->known, places, copies };
	bool wins_ties = reader->source >= module->names && !reader->is_partial;
	bool has_names = false, knew_better = false;
	ARRAY_EACH(row, frames) {
		struct frame *frame = &profile->frames.items[*row];
		uint32_t found = module_reader_place(reader, frame->address);
		unsigned old_worth = place_worth(profile, frame->place),
			 worth = place_worth(reader->known, found);
		if (worth + wins_ties > old_worth)
			frame->place = transfer_place(&transfer, found);
		knew_better |= worth < old_worth;
		has_names |= frame->place != 0;
	}
	if (!has_names || reader->source > module->names ||
	    (reader->source == module->names && !knew_better)) {
		module->names = has_names ? reader->source : NAMES_NONE;
		module->names_detail = profile_intern(profile, reader->detail);
	}
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(((const struct lookup *)left)->address, ((const struct lookup *)right)->address);
}

/// The file grows while its process runs, so nothing of it is remembered.
static void apply_perf_map(struct place_index *places, struct module *module, const struct frame_list *frames,
			   struct batch *batch, bool *is_reused)
{
	struct profile *profile = places->profile;
	array_sort(batch, compare_addresses);
	if (!perf_map_resolve(module, batch, &profile->strings))
		return;
	ARRAY_EACH(row, frames) {
		struct frame *frame = &profile->frames.items[*row];
		const struct lookup *found = &batch->items[batch_find(batch, frame->address)];
		frame->place = place_index_add(places, found->place);
		is_reused[*row] = found->is_reused;
	}
	module->names = NAMES_SYMBOLS;
	module->names_detail = profile_intern(profile, "the map that the program wrote for perf");
}

/// `[vdso]` and its like are no files, unless the collector holds one.
static bool is_file(const struct profile *profile, uint32_t module)
{
	const char *path = profile_text(profile, profile->modules.items[module].path);
	return *path && (*path != '[' || profile->modules.items[module].held_fd);
}

void symbolizer_resolve(struct symbolizer *symbolizer, struct profile *profile)
{
	SCOPED(memory) struct frame_list *lists = NEW_ARRAY(struct frame_list, profile->modules.count);
	symbolizer->done_frames = symbolizer->total_frames = 0;
	ROWS_EACH(frame, &profile->frames) {
		if (frame->kind == FRAME_NATIVE && is_file(profile, frame->module)) {
			array_add(&lists[frame->module], (uint32_t)(frame - profile->frames.items));
			symbolizer->total_frames++;
		}
	}

	SCOPED(memory) bool *is_reused = NEW_ARRAY(bool, profile->frames.count);
	SCOPED(memory) bool *has_file = NEW_ARRAY(bool, profile->modules.count);
	SCOPED(place_index) struct place_index places = { .profile = profile };
	ROWS_EACH(module, &profile->modules) {
		size_t index = (size_t)(module - profile->modules.items);
		SCOPED(array) struct frame_list frames = lists[index];
		if (!frames.count)
			continue;
		size_t done_after = symbolizer->done_frames + frames.count;
		symbolizer->module_path = profile_text(profile, module->path);
		show_progress(symbolizer);

		SCOPED(array) struct batch batch = { 0 };
		ARRAY_EACH(row, &frames)
			array_add(&batch, { .address = profile->frames.items[*row].address });
		if (perf_map_is_path(symbolizer->module_path)) {
			apply_perf_map(&places, module, &frames, &batch, is_reused);
			symbolizer->done_frames = done_after;
			continue;
		}
		struct module_reader *reader = reader_for(symbolizer, profile, module);
		module_reader_resolve(reader, profile, module, &batch, &symbolizer->resolving);
		limit_open(symbolizer, reader);
		apply_names(reader, &places, module, &frames);
		has_file[index] = reader->has_file;
		symbolizer->done_frames = done_after;
	}
	notes_update(profile, has_file);
	stack_notes_add(profile, is_reused);
	variables_resolve(profile, &symbolizer->resolving.search);
	holders_resolve(profile, &symbolizer->resolving.search);
}
