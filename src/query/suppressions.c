/// Matches leak suppressions against call stacks.
#include "query/suppressions.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/frame_rules.h"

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

struct rule_lines {
	size_t first; ///< In `matcher.lines`.
	/// Its longest line but for dots, or a zeroed one. The rule is tried only on stacks with a frame that
	/// matches this.
	struct rule_line key;
	uint32_t last_search; ///< The latest in which it was listed as a candidate.
};

struct matcher {
	struct suppressions *suppressions;
	const struct stacks *stacks;
	ARRAY(struct rule_line) lines; ///< Those of all rules, each rule's ended by a zeroed one.
	ARRAY(struct rule_lines) rules;
	ARRAY(char *) texts;
	/// Lists of rules, each ended by a 0. The first has those without a key, and the others those whose
	/// key matches one text.
	ARRAY(uint32_t) lists;
	struct map list_index[FIELD_COUNT]; ///< From a text's address to the start of its list.
	ARRAY(uint32_t) candidates;
	uint32_t search_count;
	unsigned classes; ///< Those that any rule is for.
	ARRAY(struct rule_frame) stack; ///< Innermost first.
	size_t last_start; ///< The outermost of its frames that a rule's first line may be about.
	ARRAY(bool) positions; ///< For lines_match().
	struct map bare_names; ///< From a name's address to one more than its bare form's row of `texts`.
	struct map known; ///< From a site and a class to one more than its rule.
};

static void drop_matcher(struct matcher *matcher)
{
	ARRAY_EACH(text, &matcher->texts)
		free(*text);
	array_free(&matcher->texts);
	array_free(&matcher->lines);
	array_free(&matcher->stack);
	array_free(&matcher->positions);
	map_free(&matcher->bare_names);
	array_free(&matcher->rules);
	array_free(&matcher->lists);
	array_free(&matcher->candidates);
	for (size_t i = 0; i < FIELD_COUNT; i++)
		map_free(&matcher->list_index[i]);
	map_free(&matcher->known);
}

static const char *bare_name(struct matcher *matcher, const char *name)
{
	if (!strpbrk(name, "<{"))
		return name;
	uint32_t row = map_get(&matcher->bare_names, (uintptr_t)name);
	if (!row) {
		row = (uint32_t)array_add(&matcher->texts, bare_function_name(name)) + 1;
		map_put(&matcher->bare_names, (uintptr_t)name, row);
	}
	return matcher->texts.items[row - 1];
}

static bool names_one_function(const struct rule_line *line)
{
	return line->bare && !strpbrk(line->bare, "*?");
}

/// At least two lines of its rule lie before `end`. Three of a name are recursion.
static bool may_repeat(const struct rule_line *line, const struct rule_line *end)
{
	return names_one_function(line) && names_one_function(&end[-1]) &&
	       strcmp(line->text, end[-2].text) != 0;
}

static void add_rule(struct matcher *matcher, struct rule rule)
{
	array_add(&matcher->suppressions->rules, rule);
	matcher->classes |= rule.classes;
	char *rest = string_copy(rule.frames);
	array_add(&matcher->texts, rest);
	struct rule_lines lines = { matcher->lines.count };
	while (rest) {
		struct rule_line line = { strsep(&rest, "\n") };
		if (*line.text == 'f')
			line.bare = bare_name(matcher, line.text + strnlen(line.text, strlen("fun:")));
		line.may_repeat = matcher->lines.count >= lines.first + 2 &&
				  may_repeat(&line, matcher->lines.items + matcher->lines.count);
		array_add(&matcher->lines, line);
		if (strcmp(line.text, "...") != 0 &&
		    (!lines.key.text || strlen(line.text) > strlen(lines.key.text)))
			lines.key = line;
	}
	array_extend(&matcher->lines, 1);
	size_t number = array_add(&matcher->rules, lines);
	if (!lines.key.text)
		array_add(&matcher->lists, (uint32_t)number);
}

/// The lines need only match the start of the stack. `positions` has the frames that the next line may be
/// about, which are all from `low` to `high`, with `depth` for the end.
static bool lines_match(struct matcher *matcher, const struct rule_line *line)
{
	const struct rule_frame *stack = matcher->stack.items;
	size_t depth = matcher->stack.count, low = 0, high = matcher->last_start;
	bool *positions = matcher->positions.items;
	memset(positions, true, high + 1);
	for (; line->text; line++) {
		if (strcmp(line->text, "...") == 0) {
			memset(positions + low, true, depth + 1 - low);
			high = depth;
			continue;
		}
		// Valgrind may walk on past the root, and writes this for what it finds there.
		bool stays_at_end = high == depth && positions[depth] && strcmp(line->text, "obj:*") == 0;
		if (high < depth)
			positions[++high] = false;
		for (size_t at = high + 1; at-- > low;) {
			bool is_next = at > low && positions[at - 1];
			bool is_again = line->may_repeat && at && positions[at] &&
					rule_line_matches(line - 1, &stack[at - 1]);
			positions[at] = (is_next || is_again) && rule_line_matches(line, &stack[at - 1]);
		}
		if (stays_at_end)
			positions[depth] = true;
		for (size_t at = low; at <= high && at < depth; at++) {
			if (positions[at] && stack[at].is_optional) {
				positions[at + 1] = true;
				high = GREATER(high, at + 1);
			}
		}
		while (low <= high && !positions[low])
			low++;
		if (low > high)
			return false;
	}
	return true;
}

static void push_frame(struct matcher *matcher, struct label label, bool is_inlined, bool is_optional)
{
	array_add(&matcher->stack, { label, bare_name(matcher, label.name), is_inlined, is_optional });
}

/// Adds the functions at one return address, and those that only Valgrind would show there.
static void push_call(struct matcher *matcher, struct label_span labels)
{
	if (!labels.count)
		return;
	const char *outer = stacks_label(matcher->stacks, labels.items[0])->name;
	bool is_first = matcher->stack.count == matcher->last_start + 1;
	// Valgrind does not see what is inlined into a lambda.
	bool is_lambda = labels.count > 1 && strchr(bare_name(matcher, outer), '{');
	for (size_t i = labels.count; i--;)
		push_frame(matcher, *stacks_label(matcher->stacks, labels.items[i]), i > 0,
			   i > 0 && is_lambda);
	// Valgrind replaces these callers, which otherwise leave no frame. Its stack starts at any operator
	// new.
	if (is_first && starts_with(outer, "operator new")) {
		matcher->last_start = matcher->stack.count;
		push_frame(matcher, (struct label){ "operator new[]", "", "" }, false, true);
	} else if (strcmp(outer, "__add_to_environ") == 0) {
		push_frame(matcher, (struct label){ "setenv", "", "" }, false, true);
	}
}

/// From the profile's own nodes, so that folding recursion hides no frame from a rule.
static void expand_site(struct matcher *matcher, uint32_t row)
{
	const struct profile *profile = matcher->stacks->profile;
	const struct site *site = &profile->sites.items[row];
	const char *entry = profile_text(profile, site->entry);
	matcher->stack.count = 0;
	for (const char *const *callee = entry_point_callees(entry); *callee; callee++)
		push_frame(matcher, (struct label){ *callee, "", "" }, false, true);
	matcher->last_start = matcher->stack.count;
	push_frame(matcher, (struct label){ entry, "", "" }, false, true);
	for (uint32_t node = site->node; node; node = profile->nodes.items[node].parent)
		push_call(matcher, stacks_frame_labels(matcher->stacks, profile->nodes.items[node].frame));
	matcher->positions.count = 0;
	array_extend(&matcher->positions, matcher->stack.count + 1);
}

/// Where the list of the rules starts whose key matches that field. Each text is matched against the keys
/// once.
static uint32_t list_for(struct matcher *matcher, const struct rule_frame *frame, enum frame_field field)
{
	const struct label *label = &frame->label;
	uint64_t key = (uintptr_t)(field == FIELD_NAME     ? label->name
				   : field == FIELD_MODULE ? label->module
							   : label->file);
	if (field == FIELD_SOURCE)
		key = hash_mix(key) + label->line;
	else if (field == FIELD_NAME)
		key = hash_mix(hash_mix(key) + (uintptr_t)label->module) + frame->is_inlined;
	uint32_t start = map_get(&matcher->list_index[field], key);
	if (start)
		return start;
	start = (uint32_t)matcher->lists.count;
	for (uint32_t rule = 1; rule < matcher->rules.count; rule++)
		if (matcher->rules.items[rule].key.text &&
		    rule_line_matches_field(&matcher->rules.items[rule].key, frame, field))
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

/// The first rule that matches, or 0. The later ones are marked as having matched too.
static uint32_t find_rule(struct matcher *matcher, uint32_t site, enum leak_class leak_class)
{
	uint32_t known = map_get(&matcher->known, map_pair(site, leak_class)), found = 0;
	if (known || !(matcher->classes >> leak_class & 1))
		return known ? known - 1 : 0;
	expand_site(matcher, site);
	matcher->search_count++;
	matcher->candidates.count = 0;
	add_candidates(matcher, 0, leak_class);
	ARRAY_EACH(frame, &matcher->stack)
		for (enum frame_field field = 0; field < FIELD_COUNT; field++)
			add_candidates(matcher, list_for(matcher, frame, field), leak_class);
	ARRAY_EACH(number, &matcher->candidates) {
		struct rule *rule = &matcher->suppressions->rules.items[*number];
		bool is_first = !found || *number < found;
		if ((is_first || !rule->has_matched) &&
		    lines_match(matcher, matcher->lines.items + matcher->rules.items[*number].first)) {
			rule->has_matched = true;
			found = is_first ? *number : found;
		}
	}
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
