/// --log: writes every event to the event log. The log has numbers of its own for stacks, sites and threads,
/// which stay as they are when the accounts merge theirs.
#include "base/memory.h"
#include "collect/core/state.h"
#include "collect/features/log_file.h"
#include "profile/log/codec.h"
#include "profile/log/frame.h"
#include "profile/log/rows.h"
#include "profile/redact.h"

enum {
	BLOCK_BYTES = 1 << 20,
	ROWS_BLOCK_BYTES = 8 << 20,
	ROW_SHRINKAGE = 8, ///< About how much smaller a row is once it is coded.
	/// Under a size limit, blocks are at most this part of it, so that little of it goes unused.
	BLOCKS_PER_LIMIT = 4,
	MAX_DELAY_US = 250 * 1000,
};

struct known_thread {
	uint32_t row; ///< In the log; 0 until it has an event.
	struct thread as_written;
};

struct log_writer {
	struct collector *collector;
	struct log_file *file;
	struct log_codec *codec;
	struct log_rows rows;
	size_t block_bytes;
	uint64_t flushed_us;

	bool is_spent;

	uint32_t counts[LOG_TABLE_COUNT]; ///< Of the log's rows, with the blank.
	/// After the collector has renumbered its nodes and sites, all are written again behind these.
	uint32_t node_base, site_base, renumbering_count;
	ARRAY(struct known_thread) threads; ///< By the collector's row.
};

static void log_writer_free(void *state)
{
	struct log_writer *log_writer = state;

	log_writer->collector->accounts->observers.log = NULL;
	log_file_free(log_writer->file);
	log_codec_free(log_writer->codec);
	log_rows_free(&log_writer->rows);
	array_free(&log_writer->threads);
}

static void flush_rows(struct log_writer *log_writer, size_t above_bytes)
{
	if (log_writer->rows.pending_bytes <= above_bytes)
		return;
	struct buffer block = { 0 };
	log_rows_take(&log_writer->rows, &block);
	log_file_append(log_writer->file, LOG_ROWS_CHUNK, &block);
}

static uint32_t add_row(struct log_writer *log_writer, enum log_table table, const void *row)
{
	flush_rows(log_writer, ROWS_BLOCK_BYTES);
	log_rows_put(&log_writer->rows, table, log_writer->counts[table], row);
	return log_writer->counts[table]++;
}

#define ADD_NEW_ROWS(log_writer, table, array) \
	while ((log_writer)->counts[table] < (array)->count) \
	add_row(log_writer, table, &(array)->items[(log_writer)->counts[table]])

/// These tables only grow, so the log has them under the same numbers.
static void add_shared_tables(struct log_writer *log_writer, const struct profile *profile)
{
	while (!log_writer->rows.to_redact && log_rows_put_string(&log_writer->rows, &profile->strings))
		flush_rows(log_writer, ROWS_BLOCK_BYTES);
	ADD_NEW_ROWS(log_writer, LOG_CONTEXTS, &profile->contexts);
	ADD_NEW_ROWS(log_writer, LOG_RESOURCES, &profile->resources);
	ADD_NEW_ROWS(log_writer, LOG_MODULES, &profile->modules);
	ADD_NEW_ROWS(log_writer, LOG_PLACES, &profile->places);
	ADD_NEW_ROWS(log_writer, LOG_FRAMES, &profile->frames);
}

static uint32_t node_row(const struct log_writer *log_writer, uint32_t node)
{
	return node ? log_writer->node_base + node : 0;
}

static void follow_renumbering(struct log_writer *log_writer)
{
	if (log_writer->renumbering_count == log_writer->collector->accounts->renumbering_count)
		return;
	log_writer->renumbering_count = log_writer->collector->accounts->renumbering_count;
	log_writer->node_base = log_writer->counts[LOG_NODES] - 1;
	log_writer->site_base = log_writer->counts[LOG_SITES] - 1;
	log_writer->threads.count = 0;
}

static void add_stacks(struct log_writer *log_writer)
{
	const struct accounts *accounts = log_writer->collector->accounts;
	for (uint32_t i = log_writer->counts[LOG_NODES] - log_writer->node_base; i < accounts->trie.count;
	     i++) {
		const struct trie_node *node = &accounts->trie.nodes[i];
		add_row(log_writer, LOG_NODES,
			&(struct node){ node_row(log_writer, node->parent), node->frame });
	}
	for (uint32_t i = log_writer->counts[LOG_SITES] - log_writer->site_base; i < accounts->site_count;
	     i++) {
		const struct origin *origin = &accounts->origins.items[accounts->sites[i].origin];
		add_row(log_writer, LOG_SITES,
			&(struct site){ .node = node_row(log_writer, accounts->sites[i].node),
					.context = origin->context,
					.entry = origin->entry,
					.resource = origin->resource,
					.flags = origin->sample_bytes ? SITE_ESTIMATED : 0 });
	}
}

static void put_process(struct log_writer *log_writer, const struct address_space *space)
{
	const struct process *known = &log_writer->collector->profile->processes.items[space->process->row];
	log_rows_put(&log_writer->rows, LOG_PROCESSES, space->log_row,
		     &(struct process){ .pid = known->pid,
					.parent_pid = known->parent_pid,
					.command = known->command,
					.executable = known->executable,
					.host = known->host,
					.rank = known->rank,
					.exit = known->exit,
					.recorded = true });
}

static uint32_t process_row(struct log_writer *log_writer, struct address_space *space)
{
	if (!space->log_row) {
		space->log_row = log_writer->counts[LOG_PROCESSES]++;
		put_process(log_writer, space);
		log_codec_put(log_writer->codec,
			      &(struct log_event){ LOG_START, log_writer->collector->accounts->clock.now_us,
						   space->log_row });
	}
	return space->log_row;
}

static uint32_t thread_row(struct log_writer *log_writer, struct address_space *space, uint32_t row)
{
	if (row >= log_writer->threads.count)
		array_extend(&log_writer->threads, row + 1 - log_writer->threads.count);
	struct known_thread *known = &log_writer->threads.items[row];
	if (!known->row) {
		known->as_written = log_writer->collector->profile->threads.items[row];
		known->as_written.process = process_row(log_writer, space);
		known->row = add_row(log_writer, LOG_THREADS, &known->as_written);
	}
	return known->row;
}

/// Commands and threads' names may come after the first event.
static void update_names(struct log_writer *log_writer)
{
	const struct collector *collector = log_writer->collector;
	follow_renumbering(log_writer);
	for (size_t row = 1; row < log_writer->threads.count; row++) {
		struct known_thread *known = &log_writer->threads.items[row];
		text_id name = collector->profile->threads.items[row].name;
		if (known->row && known->as_written.name != name) {
			known->as_written.name = name;
			log_rows_put(&log_writer->rows, LOG_THREADS, known->row, &known->as_written);
		}
	}
	ARRAY_EACH(space, &collector->accounts->spaces)
		if ((*space)->log_row && !(*space)->is_exiting)
			put_process(log_writer, *space);
	log_rows_put(&log_writer->rows, LOG_RUN, 0, &collector->profile->run);
}

static void flush(struct log_writer *log_writer)
{
	log_writer->flushed_us = log_writer->collector->accounts->clock.now_us;
	log_writer->is_spent = log_file_is_spent(log_writer->file);
	if (log_writer->is_spent || !log_codec_pending(log_writer->codec))
		return;
	update_names(log_writer);
	add_shared_tables(log_writer, log_writer->collector->profile);
	struct buffer rows = { 0 }, events = { 0 };
	log_rows_take(&log_writer->rows, &rows);
	log_codec_take(log_writer->codec, &events);
	log_file_append_events(log_writer->file, &rows, &events);
}

/// The event's time and process are filled in here.
static bool is_unlisted(const struct accounts *accounts, const struct log_event *event)
{
	unsigned resource = event->kind == LOG_ALLOCATE
				    ? accounts->origins.items[accounts->sites[event->site].origin].resource
				    : event->resource;
	return accounts->profile->resources.items[resource].is_unlisted;
}

static void add_event(void *context, struct address_space *space, struct log_event event)
{
	struct log_writer *log_writer = context;
	if (log_writer->is_spent || is_unlisted(log_writer->collector->accounts, &event))
		return;
	follow_renumbering(log_writer);
	event.time_us = log_writer->collector->accounts->clock.now_us;
	if (event.thread) {
		event.thread = thread_row(log_writer, space, event.thread);
	} else if (space) {
		event.process = process_row(log_writer, space);
		put_process(log_writer, space);
	}
	event.node =
		node_row(log_writer, event.node ? event.node : log_writer->collector->accounts->log_node);
	if (event.kind == LOG_ALLOCATE) {
		event.site += log_writer->site_base;
		event.text = log_writer->rows.to_redact ? NULL : log_writer->collector->accounts->log_text;
	}
	SCOPED(memory) char *name = log_writer->rows.to_redact && event.text ? redact_name(event.text) : NULL;
	event.text = name ? name : event.text;
	if (event.site >= log_writer->counts[LOG_SITES] || event.node >= log_writer->counts[LOG_NODES])
		add_stacks(log_writer);
	log_codec_put(log_writer->codec, &event);
	if (log_codec_pending(log_writer->codec) + log_writer->rows.pending_bytes / ROW_SHRINKAGE >=
	    log_writer->block_bytes)
		flush(log_writer);
}

static bool is_wanted(const struct collector_options *options)
{
	SCOPED(memory)
	char *path = steering_log_path(&options->recording.steering,
				       options->output_path ? options->output_path : "");
	return path;
}

static struct error *start(void *state, struct collector *collector)
{
	const struct steering_options *options = &collector->options->recording.steering;
	SCOPED(memory) char *path = steering_log_path(options, collector->options->output_path);
	uint64_t limit_bytes = options->log_limit_bytes;
	struct log_writer *log_writer = state;
	*log_writer = (struct log_writer){ collector, .codec = log_codec_new() };
	TRY(log_file_open(path, limit_bytes, &log_writer->file));
	log_writer->rows.to_redact =
		collector->options->recording.steering.redact ? collector->profile : NULL;
	log_writer->block_bytes =
		limit_bytes ? LESSER(limit_bytes / BLOCKS_PER_LIMIT, BLOCK_BYTES) : BLOCK_BYTES;
	for (size_t table = 0; table < LOG_TABLE_COUNT; table++)
		log_writer->counts[table] = table != LOG_RESOURCES;
	collector->accounts->observers.log = add_event;
	collector->accounts->observers.log_context = log_writer;
	collector->accounts->observers.logs_free_stacks = collector->settings.wants_free_stacks;
	return NULL;
}

static void log_writer_poll(void *state)
{
	struct log_writer *log_writer = state;
	if (log_writer->collector->accounts->clock.now_us >= log_writer->flushed_us + MAX_DELAY_US)
		flush(log_writer);
}

/// Writes the last events, and notes in the profile if some are missing.
static void log_writer_end_events(void *state)
{
	struct log_writer *log_writer = state;
	flush(log_writer);
	const char *trouble = log_file_settle(log_writer->file);
	if (trouble)
		profile_note(log_writer->collector->profile, "log", 0,
			     "The log stops before the end of the run: %s. The profile is not affected.",
			     trouble);
}

/// Ends the file with the names of the final profile.
static void log_writer_end(void *state, const struct profile *named)
{
	struct log_writer *log_writer = state;
	log_writer->counts[LOG_MODULES] = log_writer->counts[LOG_PLACES] = log_writer->counts[LOG_FRAMES] = 1;
	log_writer->rows.to_redact = log_writer->rows.to_redact ? named : NULL;
	add_shared_tables(log_writer, named);
	log_rows_put(&log_writer->rows, LOG_RUN, 0, &named->run);
	flush_rows(log_writer, 0);
	log_file_append(log_writer->file, END_CHUNK, &(struct buffer){ 0 });
	log_file_settle(log_writer->file);
}

const struct feature log_writer_feature = {
	.state_bytes = sizeof(struct log_writer),
	.is_wanted = is_wanted,
	.start = start,
	.round = log_writer_poll,
	.finish = log_writer_end_events,
	.saved = log_writer_end,
	.free = log_writer_free,
};
