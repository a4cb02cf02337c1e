#include "collect/resources/survey.h"

#include "base/memory.h"
#include "base/pagemap.h"
#include "collect/intake/reader.h"
#include "collect/resources/page_states.h"
#include "wire/trackers.h"

enum {
	MAX_PAGE_ROWS = 1 << 20
};

struct binary_data {
	uint32_t module;
	uint64_t bias, start, end;
	bool measured;
	struct page_runs runs;
};

struct survey {
	struct collector *collector;
	struct page_dump row;
	char *command;
	struct ring *ring;
	uint32_t image, ticket;
	ARRAY(struct binary_data) binaries;
	bool wants_states, has_states;
	struct page_states states;
};

static bool is_tracked(const struct collector *collector, uint32_t tracker_bit)
{
	return collector->settings.trackers & tracker_bit;
}

static struct data_segment *segment_of(struct profile *profile, uint32_t module)
{
	ARRAY_EACH(segment, &profile->data_segments)
		if (segment->module == module)
			return segment;
	size_t row = array_add(&profile->data_segments, { module });
	return &profile->data_segments.items[row];
}

void survey_add_globals(struct collector *collector, struct image *image, const struct globals_record *record)
{
	const struct placement *found = code_map_placement(image, record->start);
	if (!found || !found->module || record->end > found->end || record->end < record->start)
		return;
	struct placement *placement = image->placements.items + (found - image->placements.items);
	placement->data_start = record->start;
	struct data_segment *segment = segment_of(collector->profile, placement->module);
	segment->bytes = record->bytes;
	segment->thread_local_bytes = record->thread_local_bytes;
	segment->in_full = is_tracked(collector, TRACKER_BIT(globals));
}

static int compare_runs(const void *left, const void *right)
{
	const struct data_run *a = left, *b = right;
	return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static void join_runs(struct profile *profile)
{
	array_sort(&profile->data_runs, compare_runs);
	size_t count = 0;
	ARRAY_EACH(run, &profile->data_runs) {
		struct data_run *last = count ? &profile->data_runs.items[count - 1] : NULL;
		if (last && last->module == run->module && run->address <= last->address + last->bytes)
			last->bytes = GREATER(last->bytes, run->address + run->bytes - last->address);
		else
			profile->data_runs.items[count++] = *run;
	}
	profile->data_runs.count = count;
}

static void enter_states(struct profile *profile, const struct survey *survey)
{
	const struct page_states *states = &survey->states;
	if (!survey->has_states) {
		profile_note(
			profile, "pagemap", 0, "%s",
			pagemap_exists()
				? "The pages of some processes, which had gone or may not be looked at."
				: "The states of pages: --track pagemap needs /proc/PID/pagemap, which this "
				  "kernel lacks. In place of gVisor, use docker run --runtime=runc.");
		return;
	}
	if (states->are_contents_denied)
		profile_note(
			profile, "pagemap", 0,
			"Which pages hold only zeroes, so those count as written: reading another process's "
			"memory is denied. Use sudo, sysctl kernel.yama.ptrace_scope=0, or docker run "
			"--cap-add=SYS_PTRACE.");
	if (profile->page_dumps.count &&
	    profile->page_areas.count + profile->page_spans.count > MAX_PAGE_ROWS) {
		profile_note(profile, "pagemap", 0,
			     "The pages of later processes, once a million stretches were stored.");
		return;
	}
	uint32_t row = (uint32_t)array_add(&profile->page_dumps, survey->row);
	profile->page_dumps.items[row].command = profile_intern(profile, survey->command);
	uint32_t first_area = (uint32_t)profile->page_areas.count;
	ARRAY_EACH(area, &states->areas) {
		const char permissions[] = { area->readable ? 'r' : '-', area->writable ? 'w' : '-',
					     area->executable ? 'x' : '-', area->shared ? 's' : 'p', '\0' };
		array_add(&profile->page_areas,
			  { row, area->start, area->end - area->start, profile_intern(profile, permissions),
			    profile_intern(profile, area->name) });
	}
	ARRAY_EACH(span, &states->spans)
		array_add(&profile->page_spans,
			  { first_area + span->area, span->offset, span->bytes, span->state });
}

static void enter_survey(void *argument)
{
	SCOPED(memory) struct survey *survey = argument;
	struct profile *profile = survey->collector->profile;
	ARRAY_EACH(binary, &survey->binaries) {
		segment_of(profile, binary->module)->measured |= binary->measured;
		ARRAY_EACH(run, &binary->runs) {
			uint64_t start = GREATER(run->start, binary->start),
				 end = LESSER(run->end, binary->end);
			array_add(&profile->data_runs, { binary->module, start - binary->bias, end - start });
		}
		array_free(&binary->runs);
	}
	join_runs(profile);
	if (survey->wants_states)
		enter_states(profile, survey);
	// The process may have been killed, and its ring given to another.
	ARRAY_EACH(reader, &survey->collector->readers)
		if ((*reader)->ring == survey->ring && (*reader)->image->number == survey->image)
			ring_answer(survey->ring, survey->ticket);
	array_free(&survey->binaries);
	drop_page_states(&survey->states);
	free(survey->command);
}

static void take_survey(void *argument)
{
	struct survey *survey = argument;
	const uint64_t page_bytes = (uint64_t)getpagesize();
	SCOPED(fd) int fd = pagemap_open(survey->row.pid);
	ARRAY_EACH(binary, &survey->binaries)
		binary->measured =
			fd >= 0 && pagemap_scan(fd, PAGEMAP_WITH_SHARING, binary->start & -page_bytes,
						(binary->end + page_bytes - 1) & -page_bytes, &binary->runs);
	survey->has_states = survey->wants_states && page_states_read(survey->row.pid, &survey->states);
	collector_post(survey->collector, enter_survey, survey);
}

static struct survey *survey_new(struct collector *collector, const struct live_process *process)
{
	struct survey *survey = NEW(struct survey);
	survey->collector = collector;
	survey->row = (struct page_dump){ .pid = process->pid, .time = collector->accounts->time };
	survey->command =
		string_copy(profile_text(collector->profile, stored_process(collector, process)->command));
	survey->wants_states = is_tracked(collector, TRACKER_BIT(pagemap));
	return survey;
}

void survey_hold(struct collector *collector, const struct reader *reader, struct sync_record record)
{
	const struct image *image = reader->image;
	struct survey *survey = survey_new(collector, image->process);
	survey->ring = reader->ring;
	survey->image = image->number;
	survey->ticket = record.ticket;
	// After a snapshot there is nothing to do but to queue up behind its surveys.
	survey->row.at_end = record.reason == SYNC_SURVEY;
	survey->wants_states &= survey->row.at_end;
	ARRAY_EACH(placement, &image->placements)
		if (placement->data_start)
			array_add(&survey->binaries, { placement->module, placement->bias,
						       placement->data_start, placement->end });
	worker_post(collector->io_worker, take_survey, survey);
}

void survey_at_snapshot(struct collector *collector)
{
	ARRAY_EACH(process, &collector->tree.processes)
		if (is_tracked(collector, TRACKER_BIT(pagemap)) && !(*process)->dead)
			worker_post(collector->io_worker, take_survey, survey_new(collector, *process));
}
