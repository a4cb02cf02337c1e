/// Finds the allocation sites that a query's selectors allow.
#include "query/filter.h"

#include "base/memory.h"
#include "query/choices.h"
#include "query/frame_search.h"
#include "query/groups.h"
#include "query/regex.h"

#include <string.h>

/// A table whose rows the user picks by word.
struct picker {
	const char *kind;
	bool (*matches)(const struct profile *profile, uint32_t row, const char *word);
	/// Tried only if no row matches. May be NULL.
	bool (*resembles)(const struct profile *profile, uint32_t row, const char *word);
	/// A word that would match the row. The caller frees it.
	char *(*suggest)(const struct profile *profile, uint32_t row);
};

static bool is_number(const char *word, int32_t number)
{
	char *end = NULL;
	long value = strtol(word, &end, 10);
	return end != word && !*end && value == number;
}

static bool process_matches(const struct profile *profile, uint32_t row, const char *word)
{
	const struct process *process = &profile->processes.items[row];
	const char *executable = profile_text(profile, process->executable);
	SCOPED(memory) char *name = process_name(profile, row);
	return is_number(word, process->pid) || strcmp(word, name) == 0 || strcmp(word, executable) == 0 ||
	       strcmp(word, basename(executable)) == 0;
}

static bool process_resembles(const struct profile *profile, uint32_t row, const char *word)
{
	// A wrong process id must not match an argument.
	return word[strspn(word, "0123456789")] &&
	       strstr(profile_text(profile, profile->processes.items[row].command), word);
}

static char *process_suggest(const struct profile *profile, uint32_t row)
{
	SCOPED(memory) char *name = process_name(profile, row);
	return string_format("%d (%s)", profile->processes.items[row].pid, name);
}

static bool rank_matches(const struct profile *profile, uint32_t row, const char *word)
{
	int32_t rank = profile->processes.items[row].rank;
	char *end = NULL;
	long low = strtol(word, &end, 10), high = low;
	if (end != word && *end == '-')
		high = strtol(end + 1, &end, 10);
	return end != word && !*end && rank >= 0 && low <= rank && rank <= high;
}

static char *rank_suggest(const struct profile *profile, uint32_t row)
{
	int32_t rank = profile->processes.items[row].rank;
	return rank < 0 ? string_copy("") : string_format("%d", rank);
}

static bool thread_matches(const struct profile *profile, uint32_t row, const char *word)
{
	const struct thread *thread = &profile->threads.items[row];
	return is_number(word, thread->tid) || strcmp(word, profile_text(profile, thread->name)) == 0;
}

static char *thread_suggest(const struct profile *profile, uint32_t row)
{
	const struct thread *thread = &profile->threads.items[row];
	return string_format(thread->name ? "%d (%s)" : "%d", thread->tid,
			     profile_text(profile, thread->name));
}

/// Whether `word` is the end of the context's path.
static bool context_matches(const struct profile *profile, uint32_t row, const char *word)
{
	for (size_t left = strlen(word); row; row = profile->contexts.items[row].parent) {
		const char *name = profile_text(profile, profile->contexts.items[row].name);
		size_t length = strlen(name);
		if (length > left || memcmp(word + left - length, name, length) != 0)
			return false;
		left -= length;
		if (!left)
			return true;
		if (word[--left] != '/')
			return false;
	}
	return false;
}

static const struct picker process_picker = { "process", process_matches, process_resembles,
					      process_suggest };
static const struct picker rank_picker = { "rank", rank_matches, NULL, rank_suggest };
static const struct picker thread_picker = { "thread", thread_matches, NULL, thread_suggest };
static const struct picker context_picker = { "context", context_matches, NULL, context_path };

struct picking {
	const struct profile *profile;
	const struct picker *picker;
	size_t row_count;
	bool *rows;
};

static bool pick_rows(struct picking picking, bool (*test)(const struct profile *, uint32_t, const char *),
		      const char *word)
{
	bool any = false;
	for (uint32_t row = 1; test && *word && row < picking.row_count; row++)
		if (test(picking.profile, row, word))
			any = picking.rows[row] = true;
	return any;
}

static bool pick_word(struct picking picking, const char *word)
{
	return pick_rows(picking, picking.picker->matches, word) ||
	       pick_rows(picking, picking.picker->resembles, word);
}

static struct error *refuse_word(struct picking picking, const char *word)
{
	enum {
		ROWS_TO_TRY = 256
	};
	SCOPED(choices) struct choices choices = { 0 };
	for (uint32_t row = 1; row < picking.row_count && row < ROWS_TO_TRY; row++) {
		SCOPED(memory) char *suggestion = picking.picker->suggest(picking.profile, row);
		choices_add(&choices, suggestion);
	}
	return choices_refuse(&choices, picking.picker->kind, word);
}

/// A word that matches nothing as a whole is read as a list with commas.
static struct error *pick_list(struct picking picking, const char *list)
{
	if (pick_word(picking, list))
		return NULL;
	SCOPED(memory) char *copy = string_copy(list);
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		word += strspn(word, " \t");
		for (char *end = strchr(word, '\0'); end > word && strchr(" \t\r", end[-1]);)
			*--end = '\0';
		if (!pick_word(picking, word))
			return refuse_word(picking, word);
	}
	return NULL;
}

/// Sets `*out`, even on failure, to a flag for each row. Without words, all are set, the blank's too.
static struct error *pick(const struct profile *profile, const struct picker *picker, size_t row_count,
			  const struct text_list *words, bool **out)
{
	*out = NEW_ARRAY(bool, row_count);
	memset(*out, !words->count, row_count);
	ARRAY_EACH(word, words)
		TRY(pick_list((struct picking){ profile, picker, row_count, *out }, *word));
	return NULL;
}

enum {
	FOCUSED = 1 << 0,
	IGNORED = 1 << 1,
};

static struct error *mark_functions(const struct stacks *stacks, const char *pattern, uint8_t mark,
				    uint8_t *marks)
{
	regex_t regex;
	TRY(pattern_compile(pattern, 0, &regex));
	// Plain text is the common case, and strstr() is many times faster.
	bool plain = !pattern[strcspn(pattern, "\\^$.[]|()*+?{}")];
	for (uint32_t i = 1; i < stacks->labels.count; i++) {
		const struct label *label = stacks_label(stacks, i);
		if (label->function == i &&
		    (plain ? !!strstr(label->name, pattern) : !regexec(&regex, label->name, 0, NULL, 0)))
			marks[i] |= mark;
	}
	regfree(&regex);
	return NULL;
}

static struct error *mark_nodes(const struct stacks *stacks, const struct selection *selection, uint8_t **out)
{
	SCOPED(memory) uint8_t *functions = NEW_ARRAY(uint8_t, stacks->labels.count);
	ARRAY_EACH(pattern, &selection->focus)
		TRY(error_wrap(mark_functions(stacks, *pattern, FOCUSED, functions), "--focus"));
	ARRAY_EACH(pattern, &selection->ignore)
		TRY(error_wrap(mark_functions(stacks, *pattern, IGNORED, functions), "--ignore"));

	*out = stacks_mark_nodes(stacks, functions, selection->focus.count ? 0 : FOCUSED);
	return NULL;
}

/// Leaves FOCUSED only those `nodes` whose stacks have a marked label, or if that is not `wanted`, have none.
static void narrow_nodes(const struct stacks *stacks, const uint8_t *marks, bool wanted, uint8_t *nodes)
{
	SCOPED(memory) uint8_t *found = stacks_mark_nodes(stacks, marks, 0);
	for (size_t node = 0; node < stacks->profile->nodes.count; node++)
		nodes[node] |= !found[node] == wanted ? IGNORED : 0;
}

static void narrow_by_frames(const struct stacks *stacks, const struct selection *selection, uint8_t *nodes)
{
	const struct {
		const struct text_list *words;
		bool is_function, wanted;
	} lists[] = {
		{ &selection->with, false, true },
		{ &selection->without, false, false },
		{ &selection->under, true, true },
		{ &selection->outside, true, false },
	};
	for (size_t i = 0; i < LENGTH(lists); i++) {
		ARRAY_EACH(word, lists[i].words) {
			SCOPED(memory) uint8_t *marks = NEW_ARRAY(uint8_t, stacks->labels.count);
			if (lists[i].is_function)
				frames_mark_function(stacks, *word, selection->is_for_other_build, marks);
			else
				frames_mark_matching(stacks, *word, marks);
			narrow_nodes(stacks, marks, lists[i].wanted, nodes);
		}
	}
}

static struct error *pick_threads(struct query *query, const struct selection *selection)
{
	const struct profile *profile = query->profile;
	size_t process_count = profile->processes.count;
	SCOPED(memory) bool *ranks = NULL;
	TRY(pick(profile, &process_picker, process_count, &selection->processes, &query->processes));
	TRY(pick(profile, &rank_picker, process_count, &selection->ranks, &ranks));
	TRY(pick(profile, &thread_picker, profile->threads.count, &selection->threads, &query->threads));

	for (size_t i = 0; i < process_count; i++)
		query->processes[i] &= ranks[i];
	for (size_t i = 0; i < profile->threads.count; i++)
		query->threads[i] &= query->processes[profile->threads.items[i].process];
	if (selection->threads.count) {
		memset(query->processes, false, process_count);
		for (size_t i = 0; i < profile->threads.count; i++)
			query->processes[profile->threads.items[i].process] |= query->threads[i];
	}
	return NULL;
}

struct error *filter_sites(struct query *query, const struct selection *selection)
{
	const struct profile *profile = query->profile;
	TRY(pick_threads(query, selection));

	TRY(pick(profile, &context_picker, profile->contexts.count, &selection->contexts, &query->contexts));
	bool *contexts = query->contexts;
	for (size_t i = 1; i < profile->contexts.count; i++)
		contexts[i] |= contexts[profile->contexts.items[i].parent];

	SCOPED(memory) uint8_t *nodes = NULL;
	bool needs_frame = selection->focus.count || selection->with.count || selection->under.count;
	if (needs_frame || selection->ignore.count || selection->without.count || selection->outside.count) {
		TRY(mark_nodes(query->stacks, selection, &nodes));
		narrow_by_frames(query->stacks, selection, nodes);
	}

	query->filtered = nodes || selection->processes.count || selection->ranks.count ||
			  selection->threads.count || selection->contexts.count;
	array_reserve(&query->sites, profile->sites.count);
	query->allowed_sites = NEW_ARRAY(bool, profile->sites.count);
	query->allowed_sites[0] = !needs_frame && !selection->threads.count && !selection->contexts.count;
	for (uint32_t i = 1; i < profile->sites.count; i++) {
		const struct site *site = &profile->sites.items[i];
		query->allowed_sites[i] = query->threads[site->thread] && contexts[site->context] &&
					  (!nodes || nodes[site->node] == FOCUSED);
		if (site->resource == query->resource && query->allowed_sites[i]) {
			array_add(&query->sites, i);
			query->has_estimates |= site->flags & SITE_ESTIMATED;
			query->has_coarse_sites |= site->flags & SITE_COARSE;
		}
	}
	return NULL;
}
