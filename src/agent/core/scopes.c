/// Tracks the named contexts and pauses that the program has entered through <heaptally.h>.
#include "agent/core/scopes.h"

#include "agent/core/writer.h"

#include <string.h>

static struct lock lock;
static struct scopes process;

static void path_push(struct context_path *path, const char *name)
{
	size_t length = strnlen(name, NAME_MAX_BYTES);
	if (path->excess_depth || path->bytes + length >= sizeof path->names) {
		path->excess_depth++;
		return;
	}
	*(char *)mempcpy(path->names + path->bytes, name, length) = '\0';
	path->bytes += (uint32_t)length + 1;
}

static void path_pop(struct context_path *path)
{
	if (path->excess_depth) {
		path->excess_depth--;
	} else if (path->bytes) {
		const char *end = memrchr(path->names, '\0', path->bytes - 1);
		path->bytes = end ? (uint32_t)(end + 1 - path->names) : 0;
	}
}

static uint64_t path_hash(const struct context_path *path)
{
	uint64_t hash = 0;
	for (uint32_t at = 0; at < path->bytes; at += sizeof hash) {
		uint64_t word = 0;
		memcpy(&word, path->names + at,
		       path->bytes - at < sizeof word ? path->bytes - at : sizeof word);
		hash = stack_hash_step(hash + path->bytes, word);
	}
	return hash;
}

static void path_send(struct thread *self, bool whole_process, const struct context_path *path)
{
	struct context_record *record = writer_begin(self, sizeof *record + path->bytes);
	*record = (struct context_record){ whole_process, path->excess_depth > 0 };
	memcpy(record->names, path->names, path->bytes);
	writer_end(self, RECORD_CONTEXT, sizeof *record + path->bytes);
}

/// The path goes into every stack's hash, so what the thread remembers of other contexts stays good.
static void apply_thread_contexts(struct thread *self)
{
	path_send(self, false, &self->scopes.contexts);
	stack_set_seed(&self->stack, path_hash(&self->scopes.contexts));
	// Predictions hold hashes with the old seed. With backoff first, a thread that switches often makes
	// none.
	predictor_reset(&self->predictor);
	self->predictor.credit = 0;
}

void scopes_change(struct thread *self, bool whole_process, const char *name)
{
	struct context_path *path = whole_process ? &process.contexts : &self->scopes.contexts;
	if (whole_process)
		lock_acquire(&lock);
	if (name)
		path_push(path, name);
	else
		path_pop(path);
	if (!whole_process) {
		apply_thread_contexts(self);
		return;
	}
	self->sole_writer = NOT_SOLE_WRITER;
	path_send(self, true, path);
	agent.code_version++; // Every thread sends its sites again.
	lock_release(&lock);
}

static void scopes_clear(struct scopes *scopes)
{
	scopes->recording = agent.settings.stamp_origin;
	scopes->pause_depth = scopes->contexts.bytes = scopes->contexts.excess_depth = 0;
}

void scopes_start_thread(struct thread *self, const struct thread *previous)
{
	if (!previous || previous->scopes.recording != agent.settings.stamp_origin) {
		scopes_clear(&self->scopes);
		self->scopes.pause_depth = agent.settings.threads_start_paused;
	} else if (previous != self) {
		self->scopes = previous->scopes;
	}
	stack_set_seed(&self->stack, 0);
	self->is_paused = self->scopes.pause_depth;
	if (self->scopes.contexts.bytes)
		apply_thread_contexts(self);
}

void scopes_start_image(struct thread *self)
{
	lock = (struct lock){ 0 };
	if (process.recording != agent.settings.stamp_origin)
		scopes_clear(&process);
	if (process.contexts.bytes)
		path_send(self, true, &process.contexts);
}
