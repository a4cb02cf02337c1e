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

struct matcher {
	struct suppressions *suppressions;
	const struct stacks *stacks;
	struct text_list lines; ///< Those of all rules, each rule's ended by a NULL.
	ARRAY(char *) texts;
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
	map_free(&matcher->known);
}

static void add_rule(struct matcher *matcher, struct rule rule)
{
	array_add(&matcher->suppressions->rules, rule);
	char *rest = string_copy(rule.frames);
	array_add(&matcher->texts, rest);
	while (rest)
		array_add(&matcher->lines, strsep(&rest, "\n"));
	array_add(&matcher->lines, NULL);
}

static bool source_matches(const char *pattern, const struct label *label)
{
	char text[512];
	snprintf(text, sizeof text, "%s:%u", basename(label->file), label->line);
	return wildcard_matches(pattern, basename(label->file)) || wildcard_matches(pattern, text);
}

static bool line_matches(const char *line, const struct label *label)
{
	const char *pattern = line + strnlen(line, 4);
	switch (*line) {
	case 'f':
		return wildcard_matches(pattern, label->name);
	case 'o':
		return wildcard_matches(pattern, label->module);
	case 's':
		return source_matches(pattern, label);
	default:
		return wildcard_matches(pattern, label->name) || wildcard_matches(pattern, label->file) ||
		       wildcard_matches(pattern, label->module);
	}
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

static uint32_t find_rule(struct matcher *matcher, uint32_t site, enum leak_class leak_class)
{
	uint32_t known = map_get(&matcher->known, map_pair(site, leak_class)), found = 0;
	if (known)
		return known - 1;
	matcher->stack.count = 0;
	const char *const *lines = matcher->lines.items;
	for (uint32_t rule = 1; rule < matcher->suppressions->rules.count && !found; rule++) {
		if (matcher->suppressions->rules.items[rule].classes >> leak_class & 1) {
			if (!matcher->stack.count)
				expand_site(matcher, site);
			found = lines_match(lines, matcher->stack.items, matcher->stack.count) ? rule : 0;
		}
		while (*lines++)
			continue;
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
	ARRAY_EACH(row, &profile->suppressions)
		add_rule(&matcher, (struct rule){ profile_text(profile, row->name),
						  profile_text(profile, row->frames), row->classes });
	for (size_t i = 0; i < LENGTH(built_in) && !profile->leak_check.without_defaults; i++)
		add_rule(&matcher, built_in[i]);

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
