#include "collect/steering/journal.h"

#include "base/memory.h"
#include "collect/state.h"
#include "collect/steering/log_file.h"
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

struct journal {
	struct collector *collector;
	struct log_file *file;
	struct log_codec *codec;
	struct log_rows rows;
	size_t block_bytes;
	uint64_t flushed_us;
	const char *next_text;
	uint32_t next_node;
	bool is_spent;

	uint32_t counts[LOG_TABLE_COUNT]; ///< Of the log's rows, with the blank.
	/// After the collector has renumbered its nodes and sites, all are written again behind these.
	uint32_t node_base, site_base, renumbering_count;
	ARRAY(struct known_thread) threads; ///< By the collector's row.
};

struct error *journal_new(struct collector *collector, const char *path, uint64_t limit_bytes,
			  struct journal **out)
{
	struct log_file *file = NULL;
	TRY(log_file_open(path, limit_bytes, &file));
	struct journal *journal = *out = NEW(struct journal);
	*journal = (struct journal){ collector, file, log_codec_new() };
	journal->rows.to_redact = collector->options->recording.steering.redact ? collector->profile : NULL;
	journal->block_bytes =
		limit_bytes ? LESSER(limit_bytes / BLOCKS_PER_LIMIT, BLOCK_BYTES) : BLOCK_BYTES;
	for (size_t table = 0; table < LOG_TABLE_COUNT; table++)
		journal->counts[table] = table != LOG_RESOURCES;
	return NULL;
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	log_file_free(journal->file);
	log_codec_free(journal->codec);
	log_rows_free(&journal->rows);
	array_free(&journal->threads);
	free(journal);
}

static void flush_rows(struct journal *journal, size_t above_bytes)
{
	if (journal->rows.pending_bytes <= above_bytes)
		return;
	struct buffer block = { 0 };
	log_rows_take(&journal->rows, &block);
	log_file_append(journal->file, LOG_ROWS_CHUNK, &block);
}

static uint32_t add_row(struct journal *journal, enum log_table table, const void *row)
{
	flush_rows(journal, ROWS_BLOCK_BYTES);
	log_rows_put(&journal->rows, table, journal->counts[table], row);
	return journal->counts[table]++;
}

#define ADD_NEW_ROWS(journal, table, array) \
	while ((journal)->counts[table] < (array)->count) \
	add_row(journal, table, &(array)->items[(journal)->counts[table]])

/// These tables only grow, so the log has them under the same numbers.
static void add_shared_tables(struct journal *journal, const struct profile *profile)
{
	while (!journal->rows.to_redact && log_rows_put_string(&journal->rows, &profile->strings))
		flush_rows(journal, ROWS_BLOCK_BYTES);
	ADD_NEW_ROWS(journal, LOG_CONTEXTS, &profile->contexts);
	ADD_NEW_ROWS(journal, LOG_RESOURCES, &profile->resources);
	ADD_NEW_ROWS(journal, LOG_MODULES, &profile->modules);
	ADD_NEW_ROWS(journal, LOG_PLACES, &profile->places);
	ADD_NEW_ROWS(journal, LOG_FRAMES, &profile->frames);
}

static uint32_t node_row(const struct journal *journal, uint32_t node)
{
	return node ? journal->node_base + node : 0;
}

static void follow_renumbering(struct journal *journal)
{
	if (journal->renumbering_count == journal->collector->renumbering_count)
		return;
	journal->renumbering_count = journal->collector->renumbering_count;
	journal->node_base = journal->counts[LOG_NODES] - 1;
	journal->site_base = journal->counts[LOG_SITES] - 1;
	journal->threads.count = 0;
}

static void add_stacks(struct journal *journal)
{
	const struct books *books = journal->collector->books;
	for (uint32_t i = journal->counts[LOG_NODES] - journal->node_base; i < books->trie.count; i++) {
		const struct trie_node *node = &books->trie.nodes[i];
		add_row(journal, LOG_NODES, &(struct node){ node_row(journal, node->parent), node->frame });
	}
	for (uint32_t i = journal->counts[LOG_SITES] - journal->site_base; i < books->site_count; i++) {
		const struct origin *origin = &books->origins.items[books->accounts[i].origin];
		add_row(journal, LOG_SITES,
			&(struct site){ .node = node_row(journal, books->accounts[i].node),
					.context = origin->context,
					.entry = origin->entry,
					.resource = origin->resource,
					.flags = origin->sample_bytes ? SITE_ESTIMATED : 0 });
	}
}

static void put_process(struct journal *journal, const struct image *image)
{
	const struct process *known = collector_process(journal->collector, image->member);
	log_rows_put(&journal->rows, LOG_PROCESSES, image->log_row,
		     &(struct process){ .pid = known->pid,
					.parent_pid = known->parent_pid,
					.command = known->command,
					.executable = known->executable,
					.host = known->host,
					.rank = known->rank,
					.exit = known->exit,
					.recorded = true });
}

static uint32_t process_row(struct journal *journal, struct image *image)
{
	if (!image->log_row) {
		image->log_row = journal->counts[LOG_PROCESSES]++;
		put_process(journal, image);
		log_codec_put(journal->codec,
			      &(struct log_event){ LOG_START, journal->collector->books->calendar.now_us,
						   image->log_row });
	}
	return image->log_row;
}

static uint32_t thread_row(struct journal *journal, struct image *image, uint32_t row)
{
	if (row >= journal->threads.count)
		array_extend(&journal->threads, row + 1 - journal->threads.count);
	struct known_thread *known = &journal->threads.items[row];
	if (!known->row) {
		known->as_written = journal->collector->profile->threads.items[row];
		known->as_written.process = process_row(journal, image);
		known->row = add_row(journal, LOG_THREADS, &known->as_written);
	}
	return known->row;
}

/// Commands and threads' names may come after the first event.
static void update_names(struct journal *journal)
{
	const struct collector *collector = journal->collector;
	follow_renumbering(journal);
	for (size_t row = 1; row < journal->threads.count; row++) {
		struct known_thread *known = &journal->threads.items[row];
		text_id name = collector->profile->threads.items[row].name;
		if (known->row && known->as_written.name != name) {
			known->as_written.name = name;
			log_rows_put(&journal->rows, LOG_THREADS, known->row, &known->as_written);
		}
	}
	ARRAY_EACH(image, &collector->family.images)
		if ((*image)->log_row && !(*image)->left)
			put_process(journal, *image);
	log_rows_put(&journal->rows, LOG_RUN, 0, &collector->profile->run);
}

static void flush(struct journal *journal)
{
	journal->flushed_us = journal->collector->books->calendar.now_us;
	journal->is_spent = log_file_is_spent(journal->file);
	if (journal->is_spent || !log_codec_pending(journal->codec))
		return;
	update_names(journal);
	add_shared_tables(journal, journal->collector->profile);
	struct buffer rows = { 0 }, events = { 0 };
	log_rows_take(&journal->rows, &rows);
	log_codec_take(journal->codec, &events);
	log_file_append_events(journal->file, &rows, &events);
}

void journal_expect(struct journal *journal, const char *text, uint32_t node)
{
	if (!journal)
		return;
	journal->next_text = text;
	journal->next_node = node;
}

void journal_add(struct journal *journal, struct image *image, struct log_event event)
{
	if (journal->is_spent)
		return;
	follow_renumbering(journal);
	event.time_us = journal->collector->books->calendar.now_us;
	if (event.thread) {
		event.thread = thread_row(journal, image, event.thread);
	} else if (image) {
		event.process = process_row(journal, image);
		put_process(journal, image);
	}
	event.node = node_row(journal, event.node ? event.node : journal->next_node);
	if (event.kind == LOG_ALLOCATE) {
		event.site += journal->site_base;
		event.text = journal->rows.to_redact ? NULL : journal->next_text;
	}
	SCOPED(memory) char *name = journal->rows.to_redact && event.text ? redact_name(event.text) : NULL;
	event.text = name ? name : event.text;
	if (event.site >= journal->counts[LOG_SITES] || event.node >= journal->counts[LOG_NODES])
		add_stacks(journal);
	log_codec_put(journal->codec, &event);
	if (log_codec_pending(journal->codec) + journal->rows.pending_bytes / ROW_SHRINKAGE >=
	    journal->block_bytes)
		flush(journal);
}

void journal_tend(struct journal *journal)
{
	if (journal->collector->books->calendar.now_us >= journal->flushed_us + MAX_DELAY_US)
		flush(journal);
}

void journal_end_events(struct journal *journal)
{
	flush(journal);
	const char *trouble = log_file_settle(journal->file);
	if (trouble)
		profile_note(journal->collector->profile, "log", 0,
			     "The log stops before the end of the run: %s. The profile is not affected.",
			     trouble);
}

void journal_end(struct journal *journal, const struct profile *named)
{
	journal->counts[LOG_MODULES] = journal->counts[LOG_PLACES] = journal->counts[LOG_FRAMES] = 1;
	journal->rows.to_redact = journal->rows.to_redact ? named : NULL;
	add_shared_tables(journal, named);
	log_rows_put(&journal->rows, LOG_RUN, 0, &named->run);
	flush_rows(journal, 0);
	log_file_append(journal->file, END_CHUNK, &(struct buffer){ 0 });
	log_file_settle(journal->file);
}
