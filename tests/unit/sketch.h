/// Builds small profiles by hand, for the tests of queries and views.
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "query/query.h"
#include "unit.h"
#include "views/export/exporter.h"

/// A list of strings, for a selector.
#define WORDS(...) \
	{ \
		(const char *[]){ __VA_ARGS__ }, sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *) \
	}

/// Adds a process with one thread, and returns the thread.
static inline uint32_t sketch_process(struct profile *profile, int32_t pid, const char *command)
{
	uint32_t process = (uint32_t)array_add(
		&profile->processes,
		{ .pid = pid, .command = profile_intern(profile, command), .rank = -1, .recorded = true });
	return (uint32_t)array_add(&profile->threads, { .process = process, .tid = pid });
}

/// Ten seconds of one process, whose thread is row 1.
static inline struct profile *sketch_new(void)
{
	struct profile *profile = profile_new();
	profile->run = (struct run){ .command = profile_intern(profile, "demo"),
				     .complete = true,
				     .duration_ns = 10 * NS_PER_S,
				     .end_time = 10 * NS_PER_S };
	sketch_process(profile, 100, "./demo");
	return profile;
}

static inline uint32_t sketch_place(struct profile *profile, char *text, uint32_t inlined_into)
{
	char *at = strchr(text, '@');
	if (at)
		*at = '\0';
	struct place wanted = { profile_intern(profile, text), profile_intern(profile, at ? "/src/a.c" : ""),
				at ? (uint32_t)strtoul(at + 1, NULL, 10) : 0, inlined_into };
	ROWS_EACH(place, &profile->places)
		if (place->function == wanted.function && place->line == wanted.line &&
		    place->inlined_into == inlined_into)
			return (uint32_t)(place - profile->places.items);
	return (uint32_t)array_add(&profile->places, wanted);
}

static inline uint32_t sketch_frame(struct profile *profile, char *text)
{
	struct frame wanted = { .kind = *text == '!'   ? FRAME_TRUNCATED
					: *text == '*' ? FRAME_MERGED
						       : FRAME_NATIVE };
	for (char *name; !wanted.kind && (name = strsep(&text, "+"));)
		wanted.place = sketch_place(profile, name, wanted.place);
	ROWS_EACH(frame, &profile->frames)
		if (frame->place == wanted.place && frame->kind == wanted.kind && !frame->address)
			return (uint32_t)(frame - profile->frames.items);
	return (uint32_t)array_add(&profile->frames, wanted);
}

static inline uint32_t sketch_call(struct profile *profile, uint32_t parent, uint32_t frame)
{
	for (uint32_t node = parent + 1; node < profile->nodes.count; node++)
		if (profile->nodes.items[node].parent == parent && profile->nodes.items[node].frame == frame)
			return node;
	return (uint32_t)array_add(&profile->nodes, { parent, frame });
}

/// "main|outer+inlined@12|leaf", where @ gives a line; "!" is the truncated root and "*" the merged leaf.
static inline uint32_t sketch_stack(struct profile *profile, const char *stack)
{
	SCOPED(memory) char *copy = string_copy(stack);
	uint32_t node = 0;
	for (char *rest = *copy ? copy : NULL, *frame; (frame = strsep(&rest, "|"));)
		node = sketch_call(profile, node, sketch_frame(profile, frame));
	return node;
}

/// One block of thread 1, live at the peak. The result is valid until the next site is added.
static inline struct site *sketch_site(struct profile *profile, const char *stack, uint64_t bytes)
{
	struct site site = { sketch_stack(profile, stack), 1, .allocated = { 1, bytes },
			     .at_peak = { 1, bytes }, .own_peak_bytes = bytes };
	profile->resources.items[RESOURCE_HEAP].peak_bytes += bytes;
	size_t row = array_add(&profile->sites, site);
	return &profile->sites.items[row];
}

static inline struct query *sketch_query(const struct analysis *analysis, struct selection selection)
{
	struct query *query = NULL;
	assert_ok(query_new(analysis, &selection, &query));
	return query;
}

static inline struct reading sketch_reading(const struct analysis *analysis, struct selection selection)
{
	SCOPED(query) struct query *query = sketch_query(analysis, selection);
	struct value total = query_total(query);
	return query_reading(query, &total);
}

#define assert_total(analysis, expected, ...) \
	assert_int_equal(sketch_reading(analysis, (struct selection){ __VA_ARGS__ }).number, expected)

#define assert_refused(analysis, part, ...) \
	do { \
		struct query *unused_ = NULL; \
		assert_fails(query_new(analysis, &(struct selection){ __VA_ARGS__ }, &unused_), part); \
	} while (0)

/// The caller frees it.
static inline char *sketch_folded(const struct analysis *analysis, struct export_options options)
{
	SCOPED(query) struct query *query = sketch_query(analysis, (struct selection){ 0 });
	const struct exporter *exporter = NULL;
	assert_ok(exporter_named("folded", &exporter));
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	assert_ok(exporter->write(query, &options, out));
	fclose(out);
	return text;
}
