/// Under --pages, enters the ptrace tracer's events in the recording, in place of agents' records.
#include "account/stack_limit.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/intake/mappings.h"
#include "collect/resident/traced_peaks.h"
#include "profile/mappings.h"

#include <errno.h>
#include <string.h>

enum {
	MAX_PENDING = 4096,
	LAST_EVENTS_PAUSES = 10000,
	PAUSE_US = 100,
};

struct posted_event {
	struct tracing *tracing;
	struct trace_event event; ///< Owns its text, and its data, which a NUL follows.
};

void tracing_post(struct tracing *tracing, job_function *job, void *argument)
{
	TEMP_FAILURE_RETRY(sem_wait(&tracing->room));
	collector_post(tracing->collector, job, argument);
}

void tracing_done(struct tracing *tracing)
{
	sem_post(&tracing->room);
}

struct live_process *tracing_process(const struct collector *collector, int32_t pid)
{
	ARRAY_EACH(process, &collector->tree.processes)
		if ((*process)->pid == pid && (*process)->image && (*process)->reader_count)
			return *process;
	return NULL;
}

/// The tracer counts as a reader of the process, so that it stays in the tree until the tracer reports its
/// exit.
static struct image *start_image(struct collector *collector, int32_t pid, const struct start_record *start,
				 const char *executable)
{
	struct image *image = process_tree_image(&collector->tree, ++collector->control->last_image, pid);
	image->process->reader_count = 1;
	process_tree_image_started(&collector->tree, image, start, executable);
	return image;
}

static void enter_exec(struct collector *collector, const struct trace_event *event)
{
	struct image *image = start_image(collector, event->pid, &(struct start_record){ 0 }, event->text);
	process_tree_set_command(&collector->tree, image->process, event->data, event->data_bytes);
}

static void enter_fork(struct collector *collector, const struct trace_event *event)
{
	const struct live_process *parent = tracing_process(collector, event->value);
	start_image(collector, event->pid,
		    &(struct start_record){ event->value, parent ? parent->image->number : 0 }, "");
}

static uint32_t thread_row(struct collector *collector, struct image *image, int32_t tid)
{
	uint32_t row = map_get(&image->thread_rows, (uint64_t)tid);
	if (!row) {
		const char *executable = profile_text(
			collector->profile, stored_process(&collector->tree, image->process)->executable);
		map_put(&image->thread_rows, (uint64_t)tid,
			row = accounts_add_thread(collector->accounts, &image->process->account, tid,
						  basename(executable)));
	}
	return row;
}

static void enter_mapping(struct collector *collector, struct image *image, const struct trace_event *event)
{
	struct accounts *accounts = collector->accounts;
	if (stack_limit_is_reached(accounts) && !intake_merge_stacks(&collector->intake))
		return;
	struct actor actor = { accounts, image->space, thread_row(collector, image, event->tid) };
	const uint64_t *words = event->data;
	uint32_t node = 0, site = 0;
	for (size_t i = 0;
	     i < event->data_bytes / sizeof *words && accounts->trie.count < accounts->trie.capacity; i++)
		node = trie_child(&accounts->trie, node,
				  code_map_frame(&collector->code_map, &image->code, words[i]));
	struct origin origin = { .thread = actor.thread,
				 .entry = profile_intern(collector->profile,
							 mapping_entries[event->change.kind]),
				 .resource = (uint16_t)mappings_resource(collector->profile) };
	if (event->data_bytes)
		site = accounts_site(accounts, node, accounts_origin(accounts, origin));
	mappings_change(actor, origin.resource, event->change, site);
}

static void enter_gap(struct collector *collector, const struct live_process *process, enum trace_gap gap)
{
	static const struct {
		const char *kind, *text;
	} gaps[GAP_COUNT] = {
		[GAP_PRIVILEGED] = { "privileged",
				     "as it runs alone: it is setuid, setgid or has capabilities, and "
				     "the kernel withholds those from a traced program" },
		[GAP_FOREIGN] = { "foreign_calls",
				  "mapping its memory: its system calls are another processor's. Its "
				  "pages are counted" },
		[GAP_TRACES] = { "tracer", "as it runs alone: it calls ptrace, and a process can have only "
					   "one tracer" },
		[GAP_SUDDEN_END] = { "sudden_end", "just before it was killed, so the peak may be too low" },
	};
	profile_note(collector->profile, gaps[gap].kind, process->account.row, "%s %s.",
		     profile_text(collector->profile, stored_process(&collector->tree, process)->executable),
		     gaps[gap].text);
}

static void enter_event(struct collector *collector, const struct trace_event *event)
{
	struct live_process *process = tracing_process(collector, event->pid);
	const struct module_record *module = event->data;
	if (event->type == TRACE_EXEC) {
		enter_exec(collector, event);
	} else if (event->type == TRACE_FORK) {
		enter_fork(collector, event);
	} else if (process && event->type == TRACE_MODULE) {
		code_map_unload(&process->image->code, module->start);
		code_map_load(&collector->code_map, &process->image->code, module, module->path);
	} else if (process && event->type == TRACE_MAPPING) {
		enter_mapping(collector, process->image, event);
	} else if (process && event->type == TRACE_GAP) {
		enter_gap(collector, process, (enum trace_gap)event->value);
	} else if (process && event->type == TRACE_EXIT) {
		stored_process(&collector->tree, process)->exit = event->value;
		process->reader_count = 0;
		process_tree_remove(&collector->tree, process);
	}
}

static void enter_posted(void *argument)
{
	SCOPED(memory) struct posted_event *posted = argument;
	enter_event(posted->tracing->collector, &posted->event);
	free((char *)posted->event.text);
	free((void *)posted->event.data);
	tracing_done(posted->tracing);
}

static void report(void *context, const struct trace_event *event)
{
	struct posted_event *posted = NEW(struct posted_event);
	*posted = (struct posted_event){ context, *event };
	void *data = memory_new(event->data_bytes + 1, 1);
	posted->event.data = event->data_bytes ? memcpy(data, event->data, event->data_bytes) : data;
	posted->event.text = event->text ? string_copy(event->text) : NULL;
	tracing_post(context, enter_posted, posted);
}

extern const struct feature tracing_feature;

struct trace_observer tracing_begin(struct collector *collector, bool failed_to_fix_addresses)
{
	struct tracing *tracing = feature_state(collector, &tracing_feature);
	*tracing = (struct tracing){ collector, .counter_error_bytes = proc_usage_error_bytes() };
	sem_init(&tracing->room, 0, MAX_PENDING);
	sem_init(&tracing->entered, 0, 0);
	mappings_resource(collector->profile);
	collector->profile->rss_summary.traced = true;
	process_tree_process(&collector->tree, collector->options->root_pid)->exec_pending =
		false; // No agent is to come.
	profile_note(
		collector->profile, "heap_untracked", 0,
		"Single heap blocks: --pages sees only system calls, so the heap is among the mappings.");
	if (failed_to_fix_addresses)
		profile_note(
			collector->profile, "random_addresses", 0,
			"Addresses stayed random, so runs differ by a few pages: personality() is denied. In "
			"Docker, --security-opt seccomp=unconfined allows it.");
	return (struct trace_observer){ report, tracing_measure, tracing };
}

static bool awaits_an_exit(const struct collector *collector)
{
	ARRAY_EACH(process, &collector->tree.processes)
		if ((*process)->reader_count && (*process)->dead)
			return true;
	return false;
}

/// Enters the last events of the processes that have ended. Does nothing unless tracing has begun.
static void stop(void *state)
{
	struct collector *collector = ((struct tracing *)state)->collector;
	// A parent learns of a child's end as soon as the tracer has, which may be before the tracer reports
	// it.
	for (int i = 0; collector && i < LAST_EVENTS_PAUSES && awaits_an_exit(collector); i++)
		if (!job_queue_run(&collector->inbox))
			usleep(PAUSE_US);
}

static void save(void *state, struct profile *profile)
{
	tracing_add_notes(state, profile);
}

const struct feature tracing_feature = { sizeof(struct tracing), .stop = stop, .save = save };
