/// Filters the events of an event log by the user's selectors.
#include "query/events.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/redact.h"

#include <ctype.h>
#include <string.h>

/// One end of the window: a time, or so many events into the log.
struct bound {
	uint64_t time_us, event_count;
};

struct event_stream {
	bool redacts;
	char *redacted_text; ///< Of the latest event.
	struct log_reader *log;
	struct analysis *analysis;
	struct query *owners; ///< For its processes, threads and resource.
	bool has_resource, has_threads;
	bool *sites; ///< NULL unless allocations are filtered.
	struct event_limits limits;
	struct map matches; ///< The chosen blocks that are live, by a hash of process, resource and id.
	bool *resized_matches; ///< By thread: whether its last block did, which a failed `realloc` brings
			       ///< back.
	struct bound from, to;
	uint64_t event_count;
};

void event_stream_free(struct event_stream *stream)
{
	if (!stream)
		return;
	query_free(stream->owners);
	analysis_free(stream->analysis);
	map_free(&stream->matches);
	free(stream->sites);
	free(stream->resized_matches);
	free(stream->redacted_text);
	free(stream);
}

static bool is_moment_named(const struct log_event *event, const char *name, size_t length)
{
	if (event->kind != LOG_MARK && event->kind != LOG_SNAPSHOT)
		return false;
	const char *own = event->text ? event->text : event->kind == LOG_MARK ? "mark" : "snapshot";
	return strlen(own) == length && memcmp(own, name, length) == 0;
}

/// The number of the `wanted`th moment of that name among all events, from 1, or of the last for UINT64_MAX.
static uint64_t find_moment(struct log_reader *log, const char *name, size_t length, uint64_t wanted)
{
	uint64_t found = 0, count = 0, uses = 0;
	for (struct log_event event; uses < wanted && log_reader_next(log, &event);) {
		count++;
		if (is_moment_named(&event, name, length)) {
			found = count;
			uses++;
		}
	}
	log_reader_rewind(log);
	return uses == wanted || wanted == UINT64_MAX ? found : 0;
}

static struct error *parse_bound(struct log_reader *log, const char *text, bool is_last, struct bound *bound)
{
	if (!text || strcmp(text, is_last ? "end" : "start") == 0)
		return NULL;
	const char *hash = strrchr(text, '#');
	uint64_t ns = 0, found = find_moment(log, text, strlen(text), is_last ? UINT64_MAX : 1);
	if (!found && hash)
		found = find_moment(log, text, (size_t)(hash - text), strtoull(hash + 1, NULL, 10));
	if (found) {
		bound->event_count = found;
		return NULL;
	}
	if (hash || !(isdigit((unsigned char)*text) || *text == '.'))
		return error_new(
			"the log has no mark or snapshot '%s'; give one that it has, or a time such as 2.5s",
			text);
	TRY(parse_duration(text, &ns));
	bound->time_us = ns / NS_PER_US;
	return NULL;
}

static struct error *choose_sites(struct event_stream *stream, const struct selection *selection)
{
	const struct profile *tables = stream->analysis->profile;
	stream->sites = NEW_ARRAY(bool, tables->sites.count);
	stream->resized_matches = NEW_ARRAY(bool, tables->threads.count);
	ARRAY_EACH(resource, &tables->resources) {
		SCOPED(query) struct query *query = NULL;
		TRY(query_new(stream->analysis,
			      &(struct selection){ .metric = "calls",
						   .resource = profile_text(tables, resource->name),
						   .contexts = selection->contexts,
						   .focus = selection->focus,
						   .ignore = selection->ignore },
			      &query));
		ARRAY_EACH(site, &query->sites)
			stream->sites[*site] = true;
	}
	return NULL;
}

struct error *event_stream_new(struct log_reader *log, const struct selection *selection,
			       const struct stack_options *options, struct event_limits limits,
			       struct event_stream **out)
{
	if (selection->at || selection->metric)
		return error_new(
			"a log has events, not figures, so it takes --from and --to but no --at or --metric");
	SCOPED(event_stream) struct event_stream *stream = NEW(struct event_stream);
	*stream = (struct event_stream){
		.redacts = options && options->redact,
		.log = log,
		.analysis = analysis_new(profile_copy(log_reader_tables(log)), options),
		.has_resource = selection->resource,
		.has_threads = selection->threads.count,
		.limits = { limits.min_bytes, limits.max_bytes ? limits.max_bytes : UINT64_MAX },
		.to = { UINT64_MAX, UINT64_MAX }
	};
	TRY(query_new(stream->analysis,
		      &(struct selection){ .metric = "calls",
					   .resource = selection->resource,
					   .processes = selection->processes,
					   .threads = selection->threads,
					   .ranks = selection->ranks },
		      &stream->owners));
	if (selection->contexts.count || selection->focus.count || selection->ignore.count ||
	    limits.min_bytes || limits.max_bytes)
		TRY(choose_sites(stream, selection));
	TRY(parse_bound(log, selection->from, false, &stream->from));
	TRY(parse_bound(log, selection->to, true, &stream->to));
	if (stream->from.time_us > stream->to.time_us || stream->from.event_count > stream->to.event_count)
		return error_new("--from %s comes after --to %s", selection->from, selection->to);
	*out = TAKE(stream);
	return NULL;
}

const struct stacks *event_stream_stacks(const struct event_stream *stream)
{
	return stream->analysis->stacks;
}

static bool block_matches(struct event_stream *stream, const struct log_event *event)
{
	uint64_t key = event->id ^ hash_mix(map_pair(event->process, event->resource));
	bool matches = event->kind == LOG_ALLOCATE
			       ? stream->sites[event->site] && event->size >= stream->limits.min_bytes &&
					 event->size <= stream->limits.max_bytes
			       : map_get(&stream->matches, key);
	if (event->kind == LOG_RESTORE)
		matches = stream->resized_matches[event->thread];
	else
		stream->resized_matches[event->thread] = matches;
	if (matches && event->kind != LOG_RELEASE)
		map_put(&stream->matches, key, true);
	else
		map_remove(&stream->matches, key);
	return matches;
}

static bool event_matches(struct event_stream *stream, const struct log_event *event)
{
	const struct query *owners = stream->owners;
	if (event->kind == LOG_MARK || event->kind == LOG_SNAPSHOT)
		return true;
	bool is_chosen = owners->processes[event->process] &&
			 (!stream->has_threads || !event->thread || owners->threads[event->thread]);
	if (event->kind > LOG_RESTORE)
		return is_chosen && !(stream->sites && event->kind == LOG_CONTEXT);
	return (!stream->has_resource || event->resource == owners->resource) &&
	       (!stream->sites || block_matches(stream, event)) && is_chosen;
}

static bool find_next(struct event_stream *stream, struct log_event *event)
{
	while (stream->event_count++ < stream->to.event_count && log_reader_next(stream->log, event) &&
	       event->time_us <= stream->to.time_us)
		if (event_matches(stream, event) && stream->event_count >= stream->from.event_count &&
		    event->time_us >= stream->from.time_us)
			return true;
	return false;
}

bool event_stream_next(struct event_stream *stream, struct log_event *event)
{
	if (!find_next(stream, event))
		return false;
	if (stream->redacts && event->text) {
		free(stream->redacted_text);
		event->text = stream->redacted_text =
			event->kind == LOG_ALLOCATE ? NULL : redact_name(event->text);
	}
	return true;
}
