/// Translates the process ids, thread ids and times of a selection from one profile to another.
#include "query/counterpart.h"

#include "base/memory.h"
#include "query/groups.h"

#include <ctype.h>
#include <string.h>

/// A table whose rows have a number that differs between runs, and a name that does not.
struct members {
	const char *kind;
	size_t (*count)(const struct profile *profile);
	int32_t (*id)(const struct profile *profile, uint32_t row);
	char *(*name)(const struct profile *profile, uint32_t row); ///< The caller frees it.
};

static size_t process_count(const struct profile *profile)
{
	return profile->processes.count;
}

static int32_t process_id(const struct profile *profile, uint32_t row)
{
	return profile->processes.items[row].pid;
}

static char *process_text(const struct profile *profile, uint32_t row)
{
	SCOPED(memory) char *name = process_name(profile, row);
	int32_t rank = profile->processes.items[row].rank;
	return rank < 0 ? TAKE(name) : string_format("%s of rank %d", name, rank);
}

static size_t thread_count(const struct profile *profile)
{
	return profile->threads.count;
}

static int32_t thread_id(const struct profile *profile, uint32_t row)
{
	return profile->threads.items[row].tid;
}

static char *thread_text(const struct profile *profile, uint32_t row)
{
	const struct thread *thread = &profile->threads.items[row];
	SCOPED(memory) char *program = process_text(profile, thread->process);
	return string_format("%s in %s", thread->name ? profile_text(profile, thread->name) : "unnamed",
			     program);
}

static const struct members processes = { "process", process_count, process_id, process_text };
static const struct members threads = { "thread", thread_count, thread_id, thread_text };

static bool has_name(const struct members *members, const struct profile *profile, uint32_t row,
		     const char *name)
{
	SCOPED(memory) char *own = members->name(profile, row);
	return strcmp(own, name) == 0;
}

struct translator {
	const struct profile *ours, *theirs;
	struct string_pool words; ///< Holds the new words.
	struct text_list processes, threads;
};

static void drop_translator(struct translator *translator)
{
	string_pool_free(&translator->words);
	array_free(&translator->processes);
	array_free(&translator->threads);
}

/// Takes over `word`.
static const char *keep_word(struct translator *translator, char *word)
{
	uint32_t number = string_pool_intern(&translator->words, word);
	free(word);
	return string_pool_text(&translator->words, number);
}

/// A word that is no id, such as a program's name, stays as it is.
static struct error *translate_member(struct translator *translator, const struct members *members,
				      const char *word, struct text_list *words)
{
	char *end = NULL;
	long id = strtol(word, &end, 10);
	uint32_t row = 1;
	while (row < members->count(translator->ours) && members->id(translator->ours, row) != id)
		row++;
	if (*end || row == members->count(translator->ours)) {
		array_add(words, word);
		return NULL;
	}
	SCOPED(memory) char *name = members->name(translator->ours, row);
	size_t earlier_count = 0, passed_count = 0;
	while (--row)
		earlier_count += has_name(members, translator->ours, row, name);
	for (row = 1; row < members->count(translator->theirs); row++) {
		if (has_name(members, translator->theirs, row, name) && passed_count++ == earlier_count) {
			array_add(words,
				  keep_word(translator,
					    string_format("%d", members->id(translator->theirs, row))));
			return NULL;
		}
	}
	if (!passed_count)
		return error_new("there is no %s %s to compare with", members->kind, name);
	return error_new("the chosen %s is number %zu of those called %s, and this run has only %zu",
			 members->kind, earlier_count + 1, name, passed_count);
}

/// Finds their moment for our start, end or mark in `row`. A snapshot without a name marks no place in a
/// program.
static bool find_landmark(const struct translator *translator, uint32_t row, uint64_t *their_time)
{
	const struct moment *moment = &translator->ours->moments.items[row];
	if (moment->kind == MOMENT_TICK || (moment->kind == MOMENT_SNAPSHOT && !moment->name))
		return false;
	SCOPED(memory) char *name = moment_name(translator->ours, row);
	struct window window;
	SCOPED(error)
	struct error *absent = window_parse(translator->theirs, RESOURCE_HEAP, NULL, name, &window);
	if (!absent)
		*their_time = window.to.asked_time;
	return !absent;
}

/// `word` has chosen our moment in `row`. All but times stay as they are.
static const char *translate_moment(struct translator *translator, const char *word, uint32_t row)
{
	const struct profile *ours = translator->ours, *theirs = translator->theirs;
	if (!word || !(isdigit((unsigned char)*word) || *word == '.'))
		return word;
	if (ours->moments.items[row].kind != MOMENT_TICK)
		return keep_word(translator, moment_name(ours, row));
	uint32_t before = row, after = row;
	uint64_t first = 0, last = theirs->moments.items[theirs->moments.count - 1].time;
	while (before && !find_landmark(translator, before, &first))
		before--;
	while (after < ours->moments.count - 1 && !find_landmark(translator, after, &last))
		after++;
	const struct moment *moments = ours->moments.items;
	double part = (double)(moments[row].time - moments[before].time) /
		      (double)GREATER(moments[after].time - moments[before].time, 1);
	uint64_t time = first + saturate_u64(part * (double)(GREATER(last, first) - first));
	return keep_word(translator, moment_address(theirs, moment_nearest(theirs, time)));
}

struct error *query_counterpart(const struct query *query, const struct selection *selection,
				const struct analysis *other, struct query **out)
{
	SCOPED(translator) struct translator translator = { query->profile, other->profile };
	ARRAY_EACH(word, &selection->processes)
		TRY(translate_member(&translator, &processes, *word, &translator.processes));
	ARRAY_EACH(word, &selection->threads)
		TRY(translate_member(&translator, &threads, *word, &translator.threads));
	struct selection theirs = *selection;
	theirs.processes = translator.processes;
	theirs.threads = translator.threads;
	theirs.at = translate_moment(&translator, selection->at, query->window.to.moment);
	theirs.from = translate_moment(&translator, selection->from, query->window.from.moment);
	theirs.to = translate_moment(&translator, selection->to, query->window.to.moment);
	theirs.is_for_other_build = true;
	return query_new(other, &theirs, out);
}
