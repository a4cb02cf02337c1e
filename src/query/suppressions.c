/// Matches leak suppressions against call stacks.
#include "query/suppressions.h"

#include "base/memory.h"
#include "base/wildcard.h"

#include <string.h>

enum {
	POSSIBLE = 1 << LEAK_POSSIBLE,
	NOT_REACHABLE = 1 << LEAK_DEFINITE | 1 << LEAK_INDIRECT | POSSIBLE,
};

/// Libraries that keep things for life, by pointers that a scan cannot follow.
static const struct rule built_in[] = {
	{ "glibc's thread-local storage", "...\nfun:_dl_allocate_tls*", POSSIBLE },
	{ "OpenMP's thread pool", "...\nobj:*/libgomp.so*", POSSIBLE },
	{ "GLib's types", "...\nfun:g_type_*", POSSIBLE },
	{ "GLib's default main context", "...\nfun:g_main_context_default", NOT_REACHABLE },
	{ "fontconfig's configuration", "...\nobj:*/libfontconfig.so*\n...\nfun:FcInit*", NOT_REACHABLE },
	{ "NVIDIA's drivers", "...\nobj:*/libcuda.so*", NOT_REACHABLE },
};

/// The parts of a label that a line may match.
enum field {
	FIELD_NAME,
	FIELD_FILE,
	FIELD_MODULE,
	FIELD_SOURCE,
	FIELD_COUNT
};

struct rule_lines {
	size_t first; ///< In `matcher.lines`.
	/// Its longest line but for dots, or NULL. The rule is tried only on stacks with a frame that matches
	/// this.
	const char *key;
	uint32_t last_search; ///< The latest in which it was listed as a candidate.
};

struct matcher {
	struct suppressions *suppressions;
	const struct stacks *stacks;
	struct text_list lines; ///< Those of all rules, each rule's ended by a NULL.
	ARRAY(struct rule_lines) rules;
	ARRAY(char *) texts;
	/// Lists of rules, each ended by a 0. The first has those without a key, and the others those whose
	/// key matches one text.
	ARRAY(uint32_t) lists;
	struct map list_index[FIELD_COUNT]; ///< From a text's address to the start of its list.
	ARRAY(uint32_t) candidates;
	uint32_t search_count;
	unsigned classes; ///< Those that any rule is for.
	ARRAY(struct label) stack; ///< Innermost first.
	struct map known; ///< From a site and a class to one more than its rule.
};

static void drop_matcher(struct matcher *matcher)
{
	ARRAY_EACH(text, &matcher->texts)
		free(*text);
	array_free(&matcher->texts);
	array_free(&matcher->lines);
	array_free(&matcher->stack);
	array_free(&matcher->rules);
	array_free(&matcher->lists);
	array_free(&matcher->candidates);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		map_free(&matcher->list_index[i]);
	map_free(&matcher->known);
}

static void add_rule(struct matcher *matcher, struct rule rule)
{
	array_add(&matcher->suppressions->rules, rule);
	matcher->classes |= rule.classes;
	char *rest = string_copy(rule.frames);
	array_add(&matcher->texts, rest);
	struct rule_lines lines = { matcher->lines.count };
	while (rest) {
		const char *line = strsep(&rest, "\n");
		array_add(&matcher->lines, line);
		if (strcmp(line, "...") != 0 && (!lines.key || strlen(line) > strlen(lines.key)))
			lines.key = line;
	}
	array_add(&matcher->lines, NULL);
	size_t number = array_add(&matcher->rules, lines);
	if (!lines.key)
		array_add(&matcher->lists, (uint32_t)number);
}

static bool source_matches(const char *pattern, const struct label *label)
{
	char text[512];
	snprintf(text, sizeof text, "%s:%u", basename(label->file), label->line);
	return wildcard_matches(pattern, basename(label->file)) || wildcard_matches(pattern, text);
}

static const char *field_text(const struct label *label, enum field field)
{
	return field == FIELD_NAME ? label->name : field == FIELD_MODULE ? label->module : label->file;
}

static bool field_matches(const char *line, const struct label *label, enum field field)
{
	enum field only = *line == 'f'   ? FIELD_NAME
			  : *line == 'o' ? FIELD_MODULE
			  : *line == 's' ? FIELD_SOURCE
					 : FIELD_COUNT;
	if (only == FIELD_COUNT ? field == FIELD_SOURCE : field != only)
		return false;
	const char *pattern = line + strnlen(line, 4);
	return field == FIELD_SOURCE ? source_matches(pattern, label)
				     : wildcard_matches(pattern, field_text(label, field));
}

static bool line_matches(const char *line, const struct label *label)
{
	for (enum field field = 0; field < FIELD_COUNT; field++)
		if (field_matches(line, label, field))
			return true;
	return false;
}

/// The lines need only match the start of the stack.
static bool lines_match(const char *const *line, const struct label *stack, size_t depth)
{
	const char *const *after_dots = NULL;
	for (size_t at = 0, resume = 0; *line;) {
		if (strcmp(*line, "...") == 0) {
			after_dots = ++line;
			resume = at;
		} else if (at < depth && line_matches(*line, &stack[at])) {
			line++;
			at++;
		} else if (after_dots && resume < depth) {
			line = after_dots;
			at = ++resume;
		} else {
			return false;
		}
	}
	return true;
}

/// From the profile's own nodes, so that folding recursion hides no frame from a rule.
static void expand_site(struct matcher *matcher, uint32_t row)
{
	const struct profile *profile = matcher->stacks->profile;
	const struct site *site = &profile->sites.items[row];
	matcher->stack.count = 0;
	array_add(&matcher->stack, { profile_text(profile, site->entry), "", "" });
	for (uint32_t node = site->node; node; node = profile->nodes.items[node].parent) {
		struct label_span labels =
			stacks_frame_labels(matcher->stacks, profile->nodes.items[node].frame);
		while (labels.count)
			array_add(&matcher->stack,
				  *stacks_label(matcher->stacks, labels.items[--labels.count]));
	}
}

/// Where the list of the rules starts whose key matches that field. Each text is matched against the keys
/// once.
static uint32_t list_for(struct matcher *matcher, const struct label *label, enum field field)
{
	uint64_t key = (uintptr_t)field_text(label, field);
	key = field == FIELD_SOURCE ? hash_mix(key) + label->line : key;
	uint32_t start = map_get(&matcher->list_index[field], key);
	if (start)
		return start;
	start = (uint32_t)matcher->lists.count;
	for (uint32_t rule = 1; rule < matcher->rules.count; rule++)
		if (matcher->rules.items[rule].key &&
		    field_matches(matcher->rules.items[rule].key, label, field))
			array_add(&matcher->lists, rule);
	array_add(&matcher->lists, 0);
	map_put(&matcher->list_index[field], key, start);
	return start;
}

static void add_candidates(struct matcher *matcher, uint32_t start, enum leak_class leak_class)
{
	for (const uint32_t *rule = &matcher->lists.items[start]; *rule; rule++) {
		struct rule_lines *lines = &matcher->rules.items[*rule];
		if (lines->last_search != matcher->search_count &&
		    matcher->suppressions->rules.items[*rule].classes >> leak_class & 1)
			array_add(&matcher->candidates, *rule);
		lines->last_search = matcher->search_count;
	}
}

/// The first rule that matches, or 0.
static uint32_t find_rule(struct matcher *matcher, uint32_t site, enum leak_class leak_class)
{
	uint32_t known = map_get(&matcher->known, map_pair(site, leak_class)), found = 0;
	if (known || !(matcher->classes >> leak_class & 1))
		return known ? known - 1 : 0;
	expand_site(matcher, site);
	matcher->search_count++;
	matcher->candidates.count = 0;
	add_candidates(matcher, 0, leak_class);
	ARRAY_EACH(label, &matcher->stack)
		for (enum field field = 0; field < FIELD_COUNT; field++)
			add_candidates(matcher, list_for(matcher, label, field), leak_class);
	ARRAY_EACH(rule, &matcher->candidates)
		if ((!found || *rule < found) &&
		    lines_match(matcher->lines.items + matcher->rules.items[*rule].first,
				matcher->stack.items, matcher->stack.count))
			found = *rule;
	map_put(&matcher->known, map_pair(site, leak_class), found + 1);
	return found;
}

struct suppressions *suppressions_new(const struct stacks *stacks)
{
	const struct profile *profile = stacks->profile;
	if (!profile->leak_check.wanted && !profile->suppressions.count)
		return NULL;
	struct suppressions *suppressions = NEW(struct suppressions);
	SCOPED(matcher) struct matcher matcher = { suppressions, stacks };
	array_extend(&suppressions->rules, 1);
	array_extend(&matcher.rules, 1);
	ARRAY_EACH(row, &profile->suppressions)
		add_rule(&matcher, (struct rule){ profile_text(profile, row->name),
						  profile_text(profile, row->frames), row->classes });
	for (size_t i = 0; i < LENGTH(built_in) && !profile->leak_check.without_defaults; i++)
		add_rule(&matcher, built_in[i]);
	array_add(&matcher.lists, 0);

	uint32_t *rule = suppressions->rule_of_reach = NEW_ARRAY(uint32_t, profile->reaches.count);
	ARRAY_EACH(reach, &profile->reaches) {
		*rule = find_rule(&matcher, reach->site, reach->leak_class);
		if (!*rule &&
		    reach->leader_site) // Blocks that only a suppressed leak points to are suppressed too.
			*rule = find_rule(&matcher, reach->leader_site, LEAK_DEFINITE);
		rule++;
	}
	suppressions->rule_of_site = NEW_ARRAY(uint32_t, profile->sites.count);
	for (uint32_t site = 1; site < profile->sites.count; site++)
		if (profile->sites.items[site].resource != RESOURCE_HEAP &&
		    profile->sites.items[site].unfreed.count)
			suppressions->rule_of_site[site] = find_rule(&matcher, site, LEAK_DEFINITE);
	return suppressions;
}

void suppressions_free(struct suppressions *suppressions)
{
	if (!suppressions)
		return;
	array_free(&suppressions->rules);
	free(suppressions->rule_of_reach);
	free(suppressions->rule_of_site);
	free(suppressions);
}
