/// Weighs the stacks that pass through a cgo call, the JVM's interpreter, or code whose address was reused.
#include "symbols/stack_notes.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbols/perf_map.h"

#include <string.h>

enum {
	WORTH_ONE_IN = 20,
	/// Go and the JVM allocate a little in these ways for themselves.
	LEAST_BYTES = 4 << 20,
};

enum limit {
	LIMIT_CGO,
	LIMIT_JVM_INTERPRETER,
	LIMIT_REUSED_CODE,
	LIMIT_COUNT,
};

static const struct {
	const char *kind, *text;
} notes[LIMIT_COUNT] = {
	[LIMIT_CGO] = { "cgo",
			"The Go functions that called C are missing, since a stack ends at the cgo call." },
	[LIMIT_JVM_INTERPRETER] = { "jvm_interpreter",
				    "Java methods that were not compiled show as Interpreter, and do not own "
				    "their memory. java -Xcomp compiles them all." },
	[LIMIT_REUSED_CODE] = { "reused_code",
				"Some generated functions may have the wrong name: the runtime freed their "
				"code, and its perf map names what took its place." },
};

/// A bit for each `enum limit`.
static unsigned limits_of(const struct profile *profile, uint32_t row, const bool *is_reused)
{
	const struct frame *frame = &profile->frames.items[row];
	const char *function = profile_text(profile, profile->places.items[frame->place].function);
	unsigned limits = is_reused[row] ? 1U << LIMIT_REUSED_CODE : 0;
	if (starts_with(function, "runtime.asmcgocall"))
		limits |= 1U << LIMIT_CGO;
	if (strcmp(function, "Interpreter") == 0 &&
	    perf_map_is_path(profile_text(profile, profile->modules.items[frame->module].path)))
		limits |= 1U << LIMIT_JVM_INTERPRETER;
	return limits;
}

struct weight {
	uint64_t bytes, peak_bytes;
};

static void add_weight(struct weight *weight, const struct site *site)
{
	weight->bytes += site->allocated.bytes;
	weight->peak_bytes += site->at_peak.bytes;
}

void stack_notes_add(struct profile *profile, const bool *is_reused)
{
	SCOPED(memory) uint8_t *by_frame = NEW_ARRAY(uint8_t, profile->frames.count);
	unsigned any = 0;
	for (uint32_t row = 1; row < profile->frames.count; row++)
		any |= by_frame[row] = (uint8_t)limits_of(profile, row, is_reused);
	if (!any)
		return;

	SCOPED(memory) uint8_t *by_node = NEW_ARRAY(uint8_t, profile->nodes.count);
	for (size_t row = 1; row < profile->nodes.count; row++)
		by_node[row] =
			by_node[profile->nodes.items[row].parent] | by_frame[profile->nodes.items[row].frame];
	struct weight all = { 0 }, weights[LIMIT_COUNT] = { 0 };
	ROWS_EACH(site, &profile->sites) {
		if (site->resource != RESOURCE_HEAP)
			continue;
		add_weight(&all, site);
		for (int limit = 0; limit < LIMIT_COUNT; limit++)
			if (by_node[site->node] & 1U << limit)
				add_weight(&weights[limit], site);
	}
	for (int limit = 0; limit < LIMIT_COUNT; limit++) {
		const struct weight *weight = &weights[limit];
		if (weight->bytes >= LEAST_BYTES && (weight->bytes > all.bytes / WORTH_ONE_IN ||
						     weight->peak_bytes > all.peak_bytes / WORTH_ONE_IN))
			profile_note(profile, notes[limit].kind, 0, "%s", notes[limit].text);
	}
}
