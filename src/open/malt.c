/// Reads MALT's JSON profile, in its plain form and as a stack tree.
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "open/format.h"
#include "open/import.h"

#include <jansson.h>
#include <string.h>

#define MAX_FILE_BYTES GIB

struct reader {
	struct import import;
	const json_t *root, *strings, *instructions;
	double ns_per_tick;
	ARRAY(uint32_t) frames; ///< The stack in hand, innermost first.
};

static bool recognises(const char *head, size_t size)
{
	(void)size;
	static const char *const keys[] = { "\"formatVersion\"", "\"stackId\"", "\"ticksPerSecond\"",
					    "\"maxStack\"", "\"calltree\"" };
	for (size_t i = 0; head[strspn(head, " \t\r\n")] == '{' && i < LENGTH(keys); i++)
		if (strstr(head, keys[i]))
			return true;
	return false;
}

static const json_t *member(const json_t *object, const char *key)
{
	return json_object_get(object, key);
}

static uint64_t whole(double number)
{
	return number > 0 && number < 0x1p63 ? (uint64_t)number : 0;
}

/// 0 for what is missing or no number.
static uint64_t count_at(const json_t *object, const char *key)
{
	return whole(json_number_value(member(object, key)));
}

static const char *text_of(const json_t *value)
{
	return json_is_string(value) ? json_string_value(value) : "";
}

static const char *string_at(const struct reader *reader, const json_t *instruction, const char *key)
{
	const char *text = member(instruction, key)
				   ? text_of(json_array_get(reader->strings, count_at(instruction, key)))
				   : "";
	return strcmp(text, "??") == 0 ? "" : text;
}

static void push_frame(struct reader *reader, const char *address)
{
	const json_t *instruction = member(reader->instructions, address);
	bool is_script = strncmp(address, "PY-", 3) == 0;
	struct imported_frame frame = {
		string_at(reader, instruction, "function"),        string_at(reader, instruction, "file"),
		string_at(reader, instruction, "binary"),          (uint32_t)count_at(instruction, "line"),
		strtoull(address + (is_script ? 3 : 0), NULL, 16), is_script
	};
	array_add(&reader->frames, import_frame(&reader->import, &frame));
}

static struct site *site_in_hand(struct reader *reader)
{
	size_t count = reader->frames.count;
	const struct frame *root =
		&reader->import.profile->frames.items[count ? reader->frames.items[count - 1] : 0];
	count -= count > 1 && !root->module && !root->place; // A dummy that ends the stack.
	uint32_t row = import_site(&reader->import, reader->frames.items, count);
	return &reader->import.profile->sites.items[row];
}

static struct site *site_of(struct reader *reader, const json_t *stack)
{
	reader->frames.count = 0;
	for (size_t i = 0; i < json_array_size(stack); i++)
		push_frame(reader, text_of(json_array_get(stack, i)));
	return site_in_hand(reader);
}

/// MALT has only the bytes at the peak. Their blocks are taken to be of the mean size.
static void add_figures(struct site *site, const json_t *allocated, uint64_t at_peak_bytes,
			uint64_t own_peak_bytes)
{
	struct amount all = { count_at(allocated, "count"), count_at(allocated, "sum") };
	amount_add(&site->allocated, all);
	uint64_t blocks =
		all.bytes ? whole((double)at_peak_bytes * (double)all.count / (double)all.bytes + 0.5) : 0;
	amount_add(&site->at_peak, (struct amount){ GREATER(blocks, at_peak_bytes > 0), at_peak_bytes });
	site->own_peak_bytes = GREATER(GREATER(site->own_peak_bytes, own_peak_bytes), site->at_peak.bytes);
}

static void read_entries(struct reader *reader, const json_t *entries)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i), *infos = member(entry, "infos");
		if (count_at(member(infos, "alloc"), "count"))
			add_figures(site_of(reader, member(entry, "stack")), member(infos, "alloc"),
				    count_at(infos, "globalPeak"), count_at(infos, "maxAliveReq"));
	}
}

/// Jansson's own limit on nesting bounds the recursion.
static void read_tree(struct reader *reader, const json_t *stacks,
		      const json_t *node) // NOLINT(misc-no-recursion)
{
	const json_t *data = member(stacks, "data");
	const char *key;
	json_t *child;
	json_object_foreach((json_t *)node, key, child)
	{
		if (json_is_object(child)) {
			push_frame(reader, text_of(member(member(stacks, "addresses"), key)));
			read_tree(reader, stacks, child);
			reader->frames.count--;
			continue;
		}
		SCOPED(memory) char *id = string_format("%.0f", json_number_value(child));
		const json_t *allocated = member(member(data, "alloc"), id),
			     *totals = member(member(data, "globals"), id);
		if (count_at(allocated, "count"))
			add_figures(site_in_hand(reader), allocated, count_at(totals, "peak"),
				    count_at(totals, "alive"));
	}
}

static void read_leaks(struct reader *reader, const json_t *leaks)
{
	for (size_t i = 0; i < json_array_size(leaks); i++) {
		const json_t *leak = json_array_get(leaks, i);
		struct site *site = site_of(reader, member(leak, "stack"));
		amount_add(&site->unfreed,
			   (struct amount){ count_at(leak, "count"), count_at(leak, "memory") });
		site->own_peak_bytes = GREATER(site->own_peak_bytes, site->unfreed.bytes);
	}
}

static uint64_t column(const json_t *rows, size_t row, size_t index)
{
	return whole(json_number_value(json_array_get(json_array_get(rows, row), index)));
}

static void read_timeline(struct reader *reader, const json_t *series)
{
	struct profile *profile = reader->import.profile;
	const json_t *rows = member(series, "values");
	double step_ns = (double)count_at(series, "perPoints") * reader->ns_per_tick;
	uint64_t most = 0;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		struct sample sample = { .time = LESSER(whole((double)i * step_ns), profile->run.end_time),
					 .heap_bytes = column(rows, i, 0),
					 .rss_bytes = column(rows, i, 1),
					 .pss_bytes = column(rows, i, 1),
					 .virtual_bytes = column(rows, i, 2) };
		array_add(&profile->samples, sample);
		if (sample.heap_bytes > most)
			profile->resources.items[RESOURCE_HEAP].peak_time = sample.time;
		most = GREATER(most, sample.heap_bytes);
	}
}

static void read_run(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	const json_t *run = member(reader->root, "run"), *notes = member(run, "notes");
	profile->run.command = profile_intern(profile, text_of(member(run, "command")));
	profile->resources.items[RESOURCE_HEAP].unmeasured = MISSING_TEMPORARY;
	profile->run.host = profile_intern(profile, text_of(member(run, "hostname")));
	profile->processes.items[1].executable = profile_intern(profile, text_of(member(run, "exe")));
	profile->run.duration_ns = profile->run.end_time =
		whole((double)count_at(run, "runtime") * reader->ns_per_tick);
	profile_note(
		profile, "imported", 0,
		"This is a MALT profile. It has no threads, temporary blocks or history of single stacks, "
		"its mappings count as heap, and the number of blocks at the peak is estimated.");
	for (size_t i = 1; i < LESSER(json_array_size(notes), 100);
	     i++) // The first is about figures that go unread.
		profile_note(profile, "imported", 0, "%s", text_of(json_array_get(notes, i)));
	const json_t *config = member(reader->root, "config");
	if (json_is_true(member(member(config, "stack"), "sampling")) ||
	    json_is_true(member(member(config, "sampling"), "enabled")))
		profile_note(profile, "imported", 0,
			     "Its stacks were sampled, so their figures are estimates.");
	if (count_at(member(member(reader->root, "domains"), "counters"), "gpu"))
		profile_note(profile, "imported", 0, "Its figures for the memory of GPUs are not read.");
}

/// A figure that is missing or quoted would pass for 0.
static struct error *check_figures(const json_t *stacks, const json_t *leaks)
{
	const json_t *entries = member(stacks, "stats");
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *allocated = member(member(json_array_get(entries, i), "infos"), "alloc");
		if (!json_is_number(member(allocated, "count")) || !json_is_number(member(allocated, "sum")))
			return error_new("stacks.stats[%zu].infos.alloc needs the numbers count and sum", i);
	}
	for (size_t i = 0; i < json_array_size(leaks); i++) {
		const json_t *leak = json_array_get(leaks, i);
		if (!json_is_number(member(leak, "count")) || !json_is_number(member(leak, "memory")))
			return error_new("leaks[%zu] needs the numbers count and memory", i);
	}
	return NULL;
}

static struct error *convert(const json_t *root, struct profile **out)
{
	const json_t *stacks = member(root, "stacks"), *sites = member(root, "sites");
	if (!json_is_array(member(stacks, "stats")) && !json_is_object(member(stacks, "calltree")))
		return error_new("it has no stacks, so it is not a MALT profile");
	TRY(check_figures(stacks, member(root, "leaks")));
	uint64_t ticks_per_second = count_at(member(root, "globals"), "ticksPerSecond");
	struct reader reader = { import_start(), root, member(sites, "strings"), member(sites, "instr"),
				 ticks_per_second ? (double)NS_PER_S / (double)ticks_per_second : 1 };
	read_run(&reader);
	read_tree(&reader, stacks, member(stacks, "calltree"));
	read_entries(&reader, member(stacks, "stats"));
	read_leaks(&reader, member(root, "leaks"));
	read_timeline(&reader, member(member(root, "timeline"), "memoryTimeline"));
	*out = import_finish(&reader.import);
	drop_import(&reader.import);
	array_free(&reader.frames);
	return NULL;
}

static struct error *read_malt(const char *path, struct profile **out)
{
	SCOPED(memory) char *text = NULL;
	size_t size = 0;
	TRY(file_read(path, MAX_FILE_BYTES, &text, &size));
	size_t skipped = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t fault;
	// MALT writes 2^64 - 1, which Jansson's integers cannot hold.
	json_t *root = json_loadb(text + skipped, size - skipped, JSON_DECODE_INT_AS_REAL, &fault);
	if (!root)
		return error_new("reading %s: line %d, column %d: %s", path, fault.line, fault.column,
				 fault.text);
	struct error *err = convert(root, out);
	json_decref(root);
	return error_wrap(err, "reading %s", path);
}

const struct input_format malt_format = { recognises, read_malt };
