/// Options from HEAPTALLY_* variables and from an INI file.
#include "base/option_values.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

struct config {
	struct option_values *values;
	const char *name;
	bool (*is_for_others)(const struct ini_entry *, bool shared);
};

/// An empty variable counts as unset.
static const char *variable_value(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

static void read_variable(struct option_values *values, struct option_place place)
{
	SCOPED(memory) char *name = string_format("HEAPTALLY_%s", place.spec->name);
	for (char *at = name; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	SCOPED(memory) char *value = variable_value(name) ? string_copy(variable_value(name)) : NULL;

	// Names and patterns may hold commas and colons, so only a line end parts the items of a list.
	const char *separators = place.spec->kind == OPTION_LIST ? "\n" : "";
	for (char *rest = value, *item; (item = strsep(&rest, separators));)
		if (*item)
			option_values_add(values,
					  (struct assignment){ place, item, SOURCE_ENVIRONMENT, name });
}

static struct error *read_entry(const struct ini_entry *entry, void *context)
{
	const struct config *config = context;
	struct option_values *values = config->values;
	bool shared = !*entry->section || ini_name_is(entry->section, "heaptally");
	if (!shared && !ini_name_is(entry->section, config->name)) {
		if (!config->is_for_others || config->is_for_others(entry, false))
			return NULL;
		return error_new("[%s] is not a known section; use [%s]", entry->section, config->name);
	}

	struct option_place place = options_find_key(values->groups, entry->key);
	if (!place.spec && !(shared && (!config->is_for_others || config->is_for_others(entry, true)))) {
		const char *near = options_suggest(values->groups, entry->key);
		if (near)
			return error_new("'%s' is not a setting; did you mean '%s'?", entry->key, near);
		return error_new("'%s' is not a setting of %s", entry->key, config->name);
	}
	if (place.spec && *entry->value) {
		SCOPED(memory)
		char *origin = string_format("%s:%u: %s", values->config_path, entry->line, entry->key);
		option_values_add(values, (struct assignment){ place, entry->value, SOURCE_FILE, origin });
	}
	return NULL;
}

struct error *option_values_read_config(struct option_values *values, const char *name,
					bool (*is_for_others)(const struct ini_entry *, bool shared))
{
	for (struct option_place place = { 0 }; options_next(values->groups, &place);)
		read_variable(values, place);
	if (!values->config_path)
		values->config_path = variable_value("HEAPTALLY_CONFIG");
	struct config config = { values, name, is_for_others };
	return values->config_path ? ini_load(values->config_path, read_entry, &config) : NULL;
}
