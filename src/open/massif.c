/// Reads the file of Valgrind's Massif. Each snapshot with a tree becomes a moment, and a stack's growth
/// between two snapshots becomes its allocations.
#include "base/clock.h"
#include "base/memory.h"
#include "open/format.h"
#include "open/import.h"
#include "open/lines.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
	MAX_TREES = 60000,
	MAX_DEPTH = 10000,
};

/// A node of a tree whose children are still to come.
struct level {
	uint64_t children_left, remaining_bytes;
};

/// Bytes of a site that have been live since a slot.
struct layer {
	uint16_t born;
	uint64_t bytes;
};

struct site_state {
	ARRAY(struct layer) layers;
	uint64_t live_bytes, seen_bytes; ///< In the last whole tree, and in the one being read.
	bool is_active;
};

struct reader {
	struct import import;
	ARRAY(struct level) levels;
	ARRAY(uint32_t) frames; ///< One for each level but the root.
	ARRAY(struct site_state) site_states; ///< By site.
	/// The sites of the last whole tree and the one being read, and those of the peak. Visiting only
	/// these keeps the time in proportion to the file.
	ARRAY(uint32_t) active_sites, peak_sites;
	uint64_t time, heap_bytes, peak_bytes;
	bool awaits_tree, has_marked_peak, is_marked_peak, last_has_tree;
};

static void drop_reader(struct reader *reader)
{
	drop_import(&reader->import);
	array_free(&reader->levels);
	array_free(&reader->frames);
	ARRAY_EACH(state, &reader->site_states)
		array_free(&state->layers);
	array_free(&reader->site_states);
	array_free(&reader->active_sites);
	array_free(&reader->peak_sites);
}

static bool recognises(const char *head, size_t size)
{
	(void)size;
	return strncmp(head, "desc:", strlen("desc:")) == 0 ||
	       (strstr(head, "\ntime_unit:") && strstr(head, "cmd:"));
}

/// Takes "0xADDR: FUNC (FILE:LINE)", "0xADDR: FUNC (in LIBRARY)" or other text, which it changes.
static uint32_t read_frame(struct reader *reader, char *label)
{
	if (strncmp(label, "in ", 3) == 0)
		return import_frame(&reader->import,
				    &(struct imported_frame){ "[below Massif's threshold]", "", "" });
	struct imported_frame frame = { label, "", "" };
	if (strncmp(label, "0x", 2) == 0) {
		frame.address = strtoull(label, &label, 16);
		frame.function = label += strspn(label, ": ");
	}
	char *open = NULL, *last = *label ? strchr(label, '\0') - 1 : label;
	for (char *at = label; (at = strstr(at, " (")); at++)
		open = at;
	char *colon = open ? strrchr(open, ':') : NULL;
	if (open && *last == ')' && strncmp(open, " (in ", 5) == 0) {
		frame.module = open + 5;
		*open = *last = '\0';
	} else if (colon && *last == ')' && isdigit((unsigned char)colon[1])) {
		frame.file = open + 2;
		frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
		*open = *colon = '\0';
	}
	if (strcmp(frame.function, "???") == 0)
		frame.function = "";
	return import_frame(&reader->import, &frame);
}

static void charge(struct reader *reader, uint64_t bytes)
{
	uint32_t site = import_site(&reader->import, reader->frames.items, reader->frames.count);
	if (site >= reader->site_states.count)
		array_extend(&reader->site_states, site + 1 - reader->site_states.count);
	struct site_state *state = &reader->site_states.items[site];
	state->seen_bytes += bytes;
	if (!state->is_active)
		array_add(&reader->active_sites, site);
	state->is_active = true;
}

/// The youngest bytes go first.
static void release(struct profile *profile, uint32_t site, struct site_state *state, uint64_t bytes,
		    enum fate fate)
{
	uint16_t died = (uint16_t)(profile->moments.count - (fate == FATE_LIVE ? 1 : 2));
	while (bytes && state->layers.count) {
		struct layer *layer = &state->layers.items[state->layers.count - 1];
		uint64_t taken = LESSER(bytes, layer->bytes);
		array_add(&profile->cells, { site, layer->born, died, fate, .bytes = taken });
		bytes -= taken;
		layer->bytes -= taken;
		state->layers.count -= !layer->bytes;
	}
}

static void enter_peak(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	reader->has_marked_peak |= reader->is_marked_peak;
	reader->peak_bytes = reader->heap_bytes;
	profile->resources.items[RESOURCE_HEAP].peak_time = reader->time;
	ARRAY_EACH(row, &reader->peak_sites)
		profile->sites.items[*row].at_peak.bytes = 0;
	reader->peak_sites.count = 0;
	ARRAY_EACH(row, &reader->active_sites) {
		profile->sites.items[*row].at_peak.bytes = reader->site_states.items[*row].seen_bytes;
		array_add(&reader->peak_sites, *row);
	}
}

static void end_tree(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	array_add(&profile->moments, { .time = reader->time, .kind = MOMENT_TICK });
	if (reader->is_marked_peak || (!reader->has_marked_peak && reader->heap_bytes > reader->peak_bytes))
		enter_peak(reader);
	size_t kept_count = 0;
	for (size_t i = 0; i < reader->active_sites.count; i++) {
		uint32_t row = reader->active_sites.items[i];
		struct site_state *state = &reader->site_states.items[row];
		struct site *site = &profile->sites.items[row];
		if (state->seen_bytes > state->live_bytes) {
			uint64_t grown = state->seen_bytes - state->live_bytes;
			array_add(&state->layers, { (uint16_t)(profile->moments.count - 2), grown });
			site->allocated.bytes += grown;
		} else {
			release(profile, row, state, state->live_bytes - state->seen_bytes, FATE_FREED);
		}
		site->unfreed.bytes = state->live_bytes = state->seen_bytes;
		site->own_peak_bytes = GREATER(site->own_peak_bytes, state->live_bytes);
		state->seen_bytes = 0;
		state->is_active = state->live_bytes;
		if (state->is_active)
			reader->active_sites.items[kept_count++] = row;
	}
	reader->active_sites.count = kept_count;
	reader->awaits_tree = false;
	reader->last_has_tree = true;
}

static struct error *read_node(struct reader *reader, char *line)
{
	char *end = line;
	uint64_t children = *line == 'n' ? strtoull(line + 1, &end, 10) : 0;
	if (end <= line + 1 || *end != ':')
		return error_new("expected a node of a tree, as in 'n1: 100 ...'");
	if (reader->levels.count == MAX_DEPTH)
		return error_new("a tree may be at most %d deep", MAX_DEPTH);
	uint64_t bytes = strtoull(end + 1, &end, 10);
	if (reader->levels.count) {
		struct level *parent = &reader->levels.items[reader->levels.count - 1];
		parent->children_left--;
		parent->remaining_bytes -= LESSER(bytes, parent->remaining_bytes);
		array_add(&reader->frames, read_frame(reader, end + strspn(end, " \t")));
	}
	array_add(&reader->levels, { children, bytes });
	while (reader->levels.count && !reader->levels.items[reader->levels.count - 1].children_left) {
		uint64_t own_bytes = reader->levels.items[--reader->levels.count].remaining_bytes;
		if (own_bytes)
			charge(reader, own_bytes);
		reader->frames.count -= reader->frames.count > 0;
	}
	if (!reader->levels.count)
		end_tree(reader);
	return NULL;
}

/// What follows `key` and any blanks, or NULL.
static const char *after(const char *line, const char *key)
{
	return strncasecmp(line, key, strlen(key)) == 0
		       ? line + strlen(key) + strspn(line + strlen(key), " \t")
		       : NULL;
}

static struct error *read_field(struct reader *reader, const char *line)
{
	struct profile *profile = reader->import.profile;
	const char *value;
	if ((value = after(line, "cmd:"))) {
		profile->run.command = profile_intern(profile, value);
	} else if ((value = after(line, "time_unit:"))) {
		profile->run.time_unit = *value == 'B' ? TIME_BYTES : *value == 'i' ? TIME_CALLS : TIME_NS;
	} else if ((value = after(line, "time="))) {
		uint64_t time =
			strtoull(value, NULL, 10) * (profile->run.time_unit == TIME_NS ? NS_PER_MS : 1);
		reader->time = GREATER(reader->time, time);
	} else if ((value = after(line, "mem_heap_B="))) {
		reader->heap_bytes = strtoull(value, NULL, 10);
	} else if ((value = after(line, "heap_tree="))) {
		if (profile->moments.count > MAX_TREES && strcasecmp(value, "empty") != 0)
			return error_new("a file may have at most %d detailed snapshots", MAX_TREES);
		array_add(&profile->samples, { .time = reader->time, .heap_bytes = reader->heap_bytes });
		reader->awaits_tree = strcasecmp(value, "empty") != 0;
		reader->is_marked_peak = strcasecmp(value, "peak") == 0;
		reader->last_has_tree = false;
	} else if (!after(line, "desc:") && !strchr(line, '=')) {
		return error_new("expected a field of a snapshot, as in 'time=100'");
	}
	return NULL;
}

/// All that is live moves to the empty stack, where only the growth of the total counts as allocated.
static void end_without_tree(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	uint64_t moved_bytes = 0;
	ROWS_EACH(site, &profile->sites)
		moved_bytes += site->node ? site->unfreed.bytes : 0;
	if (!reader->heap_bytes) {
		end_tree(reader);
		return;
	}
	charge(reader, reader->heap_bytes);
	uint32_t row = import_site_at(&reader->import, 0);
	uint64_t earlier_bytes = profile->sites.items[row].allocated.bytes;
	end_tree(reader);
	uint64_t *bytes = &profile->sites.items[row].allocated.bytes;
	*bytes -= LESSER(moved_bytes, *bytes - earlier_bytes);
	if (moved_bytes)
		profile_note(
			profile, "format", 0,
			"Its last snapshot is not a detailed one, so all that was live then is under [no "
			"stack]. With --from or --to, that counts as newly allocated.");
}

static void finish(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	if (reader->awaits_tree) {
		profile->damage = string_copy("its last snapshot is cut short");
		ARRAY_EACH(state, &reader->site_states)
			state->seen_bytes = 0;
		reader->frames.count = 0;
		reader->is_marked_peak = false;
	}
	if (!reader->last_has_tree) { // Its total is known, and no stacks.
		end_without_tree(reader);
	}
	profile->resources.items[RESOURCE_HEAP].unmeasured = MISSING_BLOCKS | MISSING_TEMPORARY;
	profile->moments.items[profile->moments.count - 1].kind = MOMENT_END;
	for (uint32_t row = 1; row < reader->site_states.count; row++)
		release(profile, row, &reader->site_states.items[row],
			reader->site_states.items[row].live_bytes, FATE_LIVE);
	array_sort(&profile->cells, import_compare_sites);
	profile->run.end_time = reader->time;
	profile->run.duration_ns = profile->run.time_unit == TIME_NS ? reader->time : 0;
	profile_note(profile, "imported", 0,
		     "This is a Massif file. It counts no blocks or calls, and bytes allocated are only the "
		     "growth "
		     "between its detailed snapshots.");
	if (profile->run.time_unit == TIME_CALLS)
		profile_note(profile, "imported", 0,
			     "Times shown as calls are instructions, if Valgrind wrote it.");
}

static struct error *read_massif(const char *path, struct profile **out)
{
	SCOPED(file) FILE *file = fopen(path, "re");
	if (!file)
		return error_from_errno(errno, "cannot open %s", path);
	SCOPED(reader) struct reader reader = { import_start() };
	struct profile *profile = reader.import.profile;
	profile->moments.count = 0;
	array_add(&profile->moments, { .kind = MOMENT_START });
	SCOPED(array) struct buffer room = { 0 };
	size_t number = 1;
	for (char *line; (line = line_read(file, &room)); number++) {
		bool is_whole = !feof(file);
		line += strspn(line, " \t");
		if (!*line || *line == '#')
			continue;
		SCOPED(error)
		struct error *err = reader.awaits_tree ? read_node(&reader, line) : read_field(&reader, line);
		if (err && is_whole)
			return error_wrap(TAKE(err), "reading %s: line %zu", path, number);
	}
	if (!profile->samples.count)
		return error_new("reading %s: it has no snapshot", path);
	finish(&reader);
	*out = import_finish(&reader.import);
	return NULL;
}

const struct input_format massif_format = { recognises, read_massif };
