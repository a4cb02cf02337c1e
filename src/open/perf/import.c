/// Reads perf.data as a profile. Each event becomes a resource, whose sites count samples and their periods.
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "open/format.h"
#include "open/perf/deferred.h"
#include "open/perf/file.h"
#include "open/perf/kernel_names.h"
#include "open/perf/stacks.h"

#include <sys/utsname.h>

struct reader {
	struct import import;
	struct code_files files;
	struct perf_file file;
	struct perf_tasks tasks;
	struct perf_stacks stacks;
	struct perf_deferred deferred;
	uint64_t start_time, end_time;
	uint64_t lost_chunks, lost_records, lost_samples, malformed_count;
	bool was_throttled, has_trace;
};

static void drop_reader(struct reader *reader)
{
	drop_perf_deferred(&reader->deferred);
	drop_perf_stacks(&reader->stacks);
	drop_perf_tasks(&reader->tasks);
	drop_perf_file(&reader->file);
	drop_code_files(&reader->files);
	drop_import(&reader->import);
}

static bool recognises(const char *head, size_t size)
{
	(void)size;
	return starts_with(head, PERF_MAGIC) || starts_with(head, PERF_MAGIC_BIG_ENDIAN) ||
	       starts_with(head, PERF_MAGIC_OLD);
}

static bool is_our_kernel(const struct perf_header *header)
{
	struct utsname ours;
	return header->host && header->kernel_release && uname(&ours) == 0 &&
	       strcmp(header->host, ours.nodename) == 0 && strcmp(header->kernel_release, ours.release) == 0;
}

static void count_sample(struct reader *reader, const struct perf_record *record,
			 const struct perf_sample *sample)
{
	struct profile *profile = reader->import.profile;
	const struct perf_header *header = &reader->file.header;
	const struct perf_event_attr *attr = &header->events.items[record->event].attr;
	if (!profile->run.event_count++) { // By now the header is whole, in a pipe too.
		reader->files.is_our_kernel = is_our_kernel(header);
		ARRAY_EACH(event, &header->events)
			reader->files.wants_tables |= (event->attr.sample_type & PERF_SAMPLE_STACK_USER) != 0;
	}
	struct perf_thread *thread = perf_tasks_sampled(&reader->tasks, sample->pid, sample->tid);
	struct site site = {
		.node = perf_stacks_add(&reader->stacks, record, attr, sample, thread, header->arch),
		.thread = thread->row,
		.resource = (uint16_t)(record->event + 1),
		.page_shift = sample->page_bytes ? (uint8_t)__builtin_ctzll(sample->page_bytes) : 0,
	};
	uint64_t key = hash_mix(map_pair(site.node, site.thread)) + map_pair(site.resource, site.page_shift);
	uint32_t row = map_get(&reader->import.sites, key);
	if (!row)
		map_put(&reader->import.sites, key, row = (uint32_t)array_add(&profile->sites, site));
	amount_add(&profile->sites.items[row].allocated, (struct amount){ 1, sample->period });
}

static void take_sample(struct reader *reader, const struct perf_record *record)
{
	struct perf_sample sample;
	if (!perf_sample_parse(record, &reader->file.header.events.items[record->event].attr, &sample))
		reader->malformed_count++;
	else if (sample.is_deferred)
		perf_deferred_add_sample(&reader->deferred, record, &sample);
	else
		count_sample(reader, record, &sample);
}

static void take_deferred_sample(void *context, const struct perf_record *record, struct cursor user_chain)
{
	struct reader *reader = context;
	struct perf_sample sample;
	perf_sample_parse(record, &reader->file.header.events.items[record->event].attr, &sample);
	sample.user_chain = user_chain;
	count_sample(reader, record, &sample);
}

static void take_record(void *context, const struct perf_record *record)
{
	struct reader *reader = context;
	struct cursor body = record->body;
	if (record->time && record->time != UINT64_MAX) {
		reader->start_time =
			reader->end_time ? LESSER(reader->start_time, record->time) : record->time;
		reader->end_time = GREATER(reader->end_time, record->time);
	}
	if (record->type == PERF_RECORD_SAMPLE) {
		take_sample(reader, record);
	} else if (record->type == RECORD_DEFERRED_CHAIN) {
		perf_deferred_add_chain(&reader->deferred, perf_record_tid(record, &reader->file.header),
					body);
	} else if (record->type == PERF_RECORD_EXIT) {
		perf_deferred_end_thread(&reader->deferred, perf_record_tid(record, &reader->file.header));
		perf_tasks_update(&reader->tasks, record);
	} else if (record->type == PERF_RECORD_LOST) {
		cursor_u64(&body); // The id of the event.
		reader->lost_chunks++;
		reader->lost_records += cursor_u64(&body);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		reader->lost_samples += cursor_u64(&body);
	} else {
		reader->was_throttled |= record->type == PERF_RECORD_THROTTLE;
		reader->has_trace |= record->type == RECORD_AUXTRACE;
		perf_tasks_update(&reader->tasks, record);
	}
}

static void note_faults(struct profile *profile, struct amount total, uint8_t page_shift, bool has_sizes)
{
	if (has_sizes)
		profile_note(profile, "page_sizes", 0,
			     "The neighbouring pages that the kernel may map along with one that faults.");
	else
		profile_note(profile, "page_sizes", 0,
			     "Whatever a fault brought in beyond %s, as in a mapped file or a huge page. "
			     "'perf record -e minor-faults -d --data-page-size' counts huge pages in full.",
			     format_size(UINT64_C(1) << page_shift).text);
	profile_note(profile, "format", 0,
		     "A page counts each time that it faults, so 'touched' is no peak.");
	if (total.bytes > total.count)
		profile_note(profile, "sampled_faults", 0,
			     "perf sampled %s of %s faults, so the shares are estimates. 'perf record -c 1' "
			     "takes every one.",
			     format_count(total.count).text, format_count(total.bytes).text);
}

/// An event may be given twice, and --resource has to tell the two apart.
static text_id unique_name(struct profile *profile, struct map *taken, const char *name)
{
	text_id text = profile_intern(profile, name);
	uint32_t uses = map_get(taken, text) + 1;
	map_put(taken, text, uses);
	SCOPED(memory) char *numbered = string_format("%s#%u", name, uses);
	return uses == 1 ? text : profile_intern(profile, numbered);
}

static void add_resources(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	const struct perf_header *header = &reader->file.header;
	uint8_t page_shift = perf_tasks_page_shift(&reader->tasks);
	SCOPED(memory) struct amount *totals = NEW_ARRAY(struct amount, header->events.count + 1);
	bool has_sizes = false;
	ROWS_EACH(site, &profile->sites) {
		amount_add(&totals[site->resource], site->allocated);
		has_sizes |= site->page_shift > 0;
		site->page_shift = site->page_shift ? site->page_shift : page_shift;
	}

	SCOPED(map) struct map taken = { 0 };
	profile->resources.items[RESOURCE_HEAP].is_unlisted = true;
	profile->resources.items[RESOURCE_HEAP].missing = MISSING_ALL;
	ARRAY_EACH(event, &header->events) {
		struct amount total = totals[profile->resources.count];
		bool counts_faults = perf_event_counts_faults(event);
		array_add(&profile->resources,
			  { .name = unique_name(profile, &taken, event->name),
			    .description = profile_intern(profile, "an event that perf sampled"),
			    .sized = counts_faults,
			    .is_event = true,
			    .is_unlisted = !total.count,
			    .missing = MISSING_ALL & ~MISSING_BLOCKS,
			    .perf_kind = counts_faults ? PERF_KIND_FAULTS : PERF_KIND_OTHER });
		// The event page-faults is counted before the page is there, and so before it has a size.
		if (counts_faults && total.count)
			note_faults(profile, total, page_shift,
				    has_sizes && event->attr.config != PERF_COUNT_SW_PAGE_FAULTS);
		if (event->attr.sample_type & PERF_SAMPLE_READ)
			profile_note(
				profile, "group_counters", 0,
				"The counters that were read along with each sample (perf's modifier :S).");
	}
}

static void note_losses(struct reader *reader)
{
	struct profile *profile = reader->import.profile;
	// Newer versions of perf repeat the records that the kernel has reported lost as lost samples.
	uint64_t lost = GREATER(reader->lost_records, reader->lost_samples);
	uint64_t unread = reader->malformed_count + reader->file.unknown_count;
	profile->run.complete = !lost && !unread;
	if (lost)
		profile_note(profile, "lost_chunks", 0,
			     "perf lost %s record%s in %s chunk%s, and kept %s samples. A larger buffer "
			     "('perf record -m') or a "
			     "lower rate loses fewer.",
			     format_count(lost).text, lost == 1 ? "" : "s",
			     format_count(GREATER(reader->lost_chunks, 1)).text,
			     reader->lost_chunks > 1 ? "s" : "", format_count(profile->run.event_count).text);
	if (unread)
		profile_note(profile, "malformed_samples", 0, "%s samples are malformed, and were left out.",
			     format_count(unread).text);
	if (reader->file.order.late_count)
		profile_note(
			profile, "late_records", 0,
			"%s records of mappings and processes were too far out of order to be sorted, so "
			"some stacks may be wrong. A smaller 'perf record -m' avoids that.",
			format_count(reader->file.order.late_count).text);
	if (reader->deferred.unjoined_count)
		profile_note(
			profile, "deferred_stacks", 0,
			"The program's callers of %s samples, which the kernel put off until the thread "
			"would leave it. 'perf record --call-graph fp' without 'defer' takes them at once.",
			format_count(reader->deferred.unjoined_count).text);
	if (reader->was_throttled)
		profile_note(profile, "throttled", 0,
			     "The kernel paused the sampling at times, because the rate was too high.");
	if (reader->has_trace)
		profile_note(profile, "hardware_trace", 0,
			     "The hardware trace in this file, which only perf decodes.");
}

static struct error *read_perf(const char *path, struct profile **out)
{
	SCOPED(reader) struct reader reader = { import_start() };
	struct profile *profile = reader.import.profile;
	profile->processes.count = profile->threads.count = 1;
	reader.files = code_files_start(&reader.import, path);
	reader.tasks.files = &reader.files;
	reader.stacks.tasks = &reader.tasks;
	reader.file.order = (struct perf_order){ take_record, &reader };
	reader.deferred = (struct perf_deferred){ take_deferred_sample, &reader };
	TRY(error_wrap(perf_file_read(&reader.file, path), "reading %s", path));
	perf_deferred_finish(&reader.deferred);
	const char *damage = reader.file.damage;
	if (!profile->run.event_count)
		return error_new("reading %s: perf's recording has no samples%s%s", path, damage ? ": " : "",
				 damage ? damage : "");

	const struct perf_header *header = &reader.file.header;
	profile->damage = TAKE(reader.file.damage);
	SCOPED(memory)
	char *command = perf_header_command(header, profile_text(profile, reader.tasks.first_program),
					    profile_text(profile, reader.tasks.started_program));
	profile->run.command = profile_intern(profile, command);
	profile->run.host = profile_intern(profile, header->host);
	import_set_duration(&reader.import, reader.end_time - reader.start_time);
	perf_tasks_finish(&reader.tasks, reader.start_time, reader.end_time);
	note_losses(&reader);
	perf_stacks_finish(&reader.stacks);
	add_resources(&reader);
	code_files_resolve(&reader.files);
	if (reader.stacks.kernel_module)
		perf_kernel_resolve(&reader.import, &reader.tasks.kernel, reader.stacks.kernel_module,
				    reader.files.is_our_kernel);
	*out = import_take(&reader.import);
	return NULL;
}

const struct input_format perf_format = { recognises, read_perf, .reads_pipes = true };
