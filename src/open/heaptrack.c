/// Reads heaptrack's files. They are text, with a letter and hexadecimal numbers on each line. Strings,
/// frames, stacks and kinds of blocks are numbered as they come, and each allocation or free names a kind of
/// block.
#include "base/clock.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "open/compressed.h"
#include "open/format.h"
#include "open/import.h"
#include "open/lines.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	NEWEST_VERSION = 3,
	/// From this version on, a string comes after its length.
	SIZED_STRINGS_VERSION = 3,
	MAX_SAMPLES = 1024,
	LINES_PER_PROGRESS = 1 << 16,
};

/// Blocks of one size from one stack.
struct block_kind {
	uint64_t bytes, live_count;
	uint32_t site;
};

struct reader {
	struct import import;
	uint64_t version, page_bytes;
	ARRAY(uint32_t) strings, frames, nodes; ///< By the file's numbers, in which 0 is none.
	ARRAY(struct block_kind) kinds;
	ARRAY(struct imported_frame) inlined;
	/// A site's share of the peak is brought up to date only when the site changes.
	uint64_t peak_number;
	ARRAY(uint64_t) peak_seen; ///< By site.
	uint64_t live_bytes, peak_bytes;
	uint64_t last_kind; ///< One more than that of the last event, if it was an allocation; or 0.
	struct sample now;
	uint64_t sample_ns; ///< The least time between two samples.
	char *at; ///< The rest of the line.
	bool is_malformed;
};

static void drop_reader(struct reader *reader)
{
	drop_import(&reader->import);
	array_free(&reader->strings);
	array_free(&reader->frames);
	array_free(&reader->nodes);
	array_free(&reader->kinds);
	array_free(&reader->inlined);
	array_free(&reader->peak_seen);
}

static bool recognises(const char *head, size_t size)
{
	(void)size;
	return starts_with(head, "v ") && isxdigit((unsigned char)head[2]) &&
	       strchr("\r\n", head[2 + strspn(head + 2, "0123456789abcdef ")]);
}

static uint64_t take_number(struct reader *reader)
{
	const char *start = reader->at;
	uint64_t number = strtoull(start, &reader->at, 16);
	reader->is_malformed |= reader->at == start || (*reader->at && *reader->at != ' ');
	return number;
}

/// Gives 0 for a number that is not below `count`.
static size_t take_index(struct reader *reader, size_t count)
{
	uint64_t number = take_number(reader);
	reader->is_malformed |= number >= count;
	return reader->is_malformed ? 0 : number;
}

static const char *take_string(struct reader *reader)
{
	return profile_text(reader->import.profile,
			    reader->strings.items[take_index(reader, reader->strings.count)]);
}

/// heaptrack 1.6 takes the function that a call was inlined into for its scope, and writes `caller::callee`.
/// Only in C is that certain to be no part of the name.
static void drop_false_scopes(struct imported_frame *frames, size_t count)
{
	const char *suffix = strrchr(frames[count - 1].file, '.');
	if (!suffix || strcmp(suffix, ".c") != 0)
		return;
	for (size_t i = 0; i + 1 < count; i++) {
		const char *colon = strrchr(frames[i].function, ':');
		if (colon && !strpbrk(frames[i].function, "(<"))
			frames[i].function = colon + 1;
	}
}

/// An address and a module, and then a function, a file and a line for each inlined call, innermost first.
static void read_frame(struct reader *reader)
{
	struct imported_frame frame = { "", "", .address = take_number(reader) };
	frame.module = take_string(reader);
	reader->inlined.count = 0;
	do {
		frame.function = *reader->at ? take_string(reader) : "";
		frame.file = *reader->at ? take_string(reader) : "";
		frame.line = *reader->at ? (uint32_t)take_number(reader) : 0;
		array_add(&reader->inlined, frame);
	} while (*reader->at && !reader->is_malformed);
	drop_false_scopes(reader->inlined.items, reader->inlined.count);
	array_add(&reader->frames,
		  import_inlined_frame(&reader->import, reader->inlined.items, reader->inlined.count));
}

static void read_stack(struct reader *reader)
{
	uint32_t frame = reader->frames.items[take_index(reader, reader->frames.count)];
	uint32_t caller = reader->nodes.items[take_index(reader, reader->nodes.count)];
	array_add(&reader->nodes, frame ? import_callee(&reader->import, caller, frame) : caller);
}

static void read_kind(struct reader *reader)
{
	struct block_kind kind = { .bytes = take_number(reader) };
	kind.site =
		import_site_at(&reader->import, reader->nodes.items[take_index(reader, reader->nodes.count)]);
	array_add(&reader->kinds, kind);
	array_extend(&reader->peak_seen, reader->import.profile->sites.count - reader->peak_seen.count);
}

/// If there has been a new peak since the site last changed, what it holds now is its share.
static struct site *settle_peak(struct reader *reader, uint32_t row)
{
	struct site *site = &reader->import.profile->sites.items[row];
	if (reader->peak_seen.items[row] != reader->peak_number)
		site->at_peak = site->unfreed;
	reader->peak_seen.items[row] = reader->peak_number;
	return site;
}

static void allocate(struct reader *reader, size_t index)
{
	struct block_kind *kind = &reader->kinds.items[index];
	struct site *site = settle_peak(reader, kind->site);
	amount_add(&site->allocated, (struct amount){ 1, kind->bytes });
	amount_add(&site->unfreed, (struct amount){ 1, kind->bytes });
	site->own_peak_bytes = GREATER(site->own_peak_bytes, site->unfreed.bytes);
	kind->live_count++;
	reader->last_kind = index + 1;
	reader->live_bytes += kind->bytes;
	reader->now.calls++;
	reader->now.allocated_bytes += kind->bytes;
	reader->now.heap_bytes = GREATER(reader->now.heap_bytes, reader->live_bytes);
	if (reader->live_bytes > reader->peak_bytes) {
		reader->peak_bytes = reader->live_bytes;
		reader->peak_number++;
		reader->import.profile->resources.items[RESOURCE_HEAP].peak_time =
			reader->import.profile->run.end_time;
	}
}

static void release(struct reader *reader, size_t index)
{
	struct block_kind *kind = &reader->kinds.items[index];
	if (!kind->live_count) {
		reader->import.profile->run.unknown_free_count++;
		return;
	}
	struct site *site = settle_peak(reader, kind->site);
	site->unfreed.count--;
	site->unfreed.bytes -= kind->bytes;
	site->temporary_count += reader->last_kind == index + 1;
	kind->live_count--;
	reader->last_kind = 0;
	reader->live_bytes -= kind->bytes;
}

static void halve_samples(struct reader *reader)
{
	struct sample *samples = reader->import.profile->samples.items;
	for (size_t i = 0; i < MAX_SAMPLES / 2; i++) {
		struct sample first = samples[2 * i], joined = samples[2 * i + 1];
		joined.time = first.time;
		joined.heap_bytes = GREATER(joined.heap_bytes, first.heap_bytes);
		sample_join_readings(&joined, &first);
		samples[i] = joined;
	}
	reader->import.profile->samples.count = MAX_SAMPLES / 2;
	reader->sample_ns = reader->import.profile->run.end_time / (MAX_SAMPLES / 2);
}

static void end_sample(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	if (array_add(&profile->samples, reader->now) + 1 == MAX_SAMPLES)
		halve_samples(reader);
	reader->now.time = profile->run.end_time;
	reader->now.heap_bytes = reader->live_bytes;
	reader->now.rss_bytes = 0;
}

static void read_time(struct reader *reader)
{
	struct run *run = &reader->import.profile->run;
	uint64_t time = take_number(reader) * NS_PER_MS;
	run->end_time = GREATER(run->end_time, time);
	if (run->end_time - reader->now.time > reader->sample_ns)
		end_sample(reader);
}

static struct error *read_version(struct reader *reader)
{
	take_number(reader); // Of the program.
	reader->version = *reader->at ? take_number(reader) : 0;
	if (!reader->version || reader->version > NEWEST_VERSION)
		return error_new("it has version %" PRIu64
				 " of heaptrack's format, and 1 to %d are supported",
				 reader->version, NEWEST_VERSION);
	return NULL;
}

static struct error *read_line(struct reader *reader, char *line)
{
	struct profile *profile = reader->import.profile;
	reader->at = line + 1;
	if (*line == '+' || *line == '-') {
		size_t index = take_index(reader, reader->kinds.count);
		if (!reader->is_malformed && !(reader->is_malformed = *reader->at))
			(*line == '+' ? allocate : release)(reader, index);
	} else if (*line == 's') {
		if (reader->version >= SIZED_STRINGS_VERSION)
			take_number(reader);
		array_add(&reader->strings, profile_intern(profile, reader->at + (*reader->at == ' ')));
	} else if (*line == 'i') {
		read_frame(reader);
	} else if (*line == 't') {
		read_stack(reader);
	} else if (*line == 'a') {
		read_kind(reader);
	} else if (*line == 'c') {
		read_time(reader);
	} else if (*line == 'R') {
		uint64_t bytes = take_number(reader) * reader->page_bytes;
		reader->now.rss_bytes = GREATER(reader->now.rss_bytes, bytes);
	} else if (*line == 'I') {
		reader->page_bytes = take_number(reader);
	} else if (*line == 'X') {
		profile->run.command = profile_intern(profile, reader->at + (*reader->at == ' '));
	} else if (*line == 'A') {
		profile_note(profile, "attached", 0,
			     "The blocks from before heaptrack attached to the process.");
	} else if (*line == 'v') {
		return read_version(reader);
	} else if (*line == 'x' || *line == 'm') {
		return error_new("it is a raw recording; pass it through heaptrack_interpret first");
	} else {
		reader->is_malformed = *line != 'S'; // A suppression, which only heaptrack applies.
	}
	return reader->is_malformed ? error_new("it is malformed, or refers to something undefined") : NULL;
}

static struct error *read_heaptrack(const char *path, struct profile **out)
{
	SCOPED(file) FILE *file = NULL;
	TRY(compressed_open(path, &file));
	SCOPED(reader) struct reader reader = { import_start() };
	struct profile *profile = reader.import.profile;
	array_add(&reader.strings, 0);
	array_add(&reader.frames, 0);
	array_add(&reader.nodes, 0);
	SCOPED(array) struct buffer room = { 0 };
	SCOPED(progress) struct progress progress = progress_start();
	bool has_end = false;
	size_t number = 1;
	// A last line without its end may be a shorter number than was meant.
	for (char *line; (line = line_read(file, &room)) && !feof(file) && !ferror(file); number++) {
		TRY(error_wrap(line_check_length(&room), "reading %s: line %zu", path, number));
		has_end |= starts_with(line, "# strings:");
		if (*line && *line != '#')
			TRY(error_wrap(read_line(&reader, line), "reading %s: line %zu", path, number));
		if (number % LINES_PER_PROGRESS == 0)
			progress_show(&progress, "reading allocations, %s",
				      format_count(reader.now.calls).text);
	}
	if (ferror(file) || !has_end)
		profile->damage = string_format("it is cut off or damaged at line %zu", number);

	end_sample(&reader);
	for (uint32_t row = 1; row < profile->sites.count; row++)
		settle_peak(&reader, row);
	import_set_duration(&reader.import, profile->run.end_time);
	profile->resources.items[RESOURCE_HEAP].missing = MISSING_HISTORY;
	profile_note(profile, "format", 0,
		     "This is a heaptrack file. It tells no threads apart, and has no child processes.");
	*out = import_finish(&reader.import);
	return NULL;
}

const struct input_format heaptrack_format = { recognises, read_heaptrack, .decompresses = true,
					       .reads_pipes = true };
