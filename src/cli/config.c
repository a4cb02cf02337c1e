/// Options from HEAPTALLY_* variables and from an INI file.
#include "cli/request.h"

#include "base/ini.h"
#include "base/memory.h"

#include <ctype.h>
#include <string.h>

struct config {
	struct request *request;
	const char *path;
};

/// An empty variable counts as unset.
static const char *variable_value(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

static void read_variable(struct request *request, struct option_place place)
{
	SCOPED(memory) char *name = string_format("HEAPTALLY_%s", place.spec->name);
	for (char *at = name; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
	SCOPED(memory) char *value = variable_value(name) ? string_copy(variable_value(name)) : NULL;

	// Names and patterns may hold commas and colons, so only a line end parts the items of a list.
	const char *separators = place.spec->kind == OPTION_LIST ? "\n" : "";
	for (char *rest = value, *item; (item = strsep(&rest, separators));)
		if (*item)
			request_add(request, (struct assignment){ place, item, SOURCE_ENVIRONMENT, name });
}

static struct option_place find_key(const struct command *command, const char *key)
{
	for (struct option_place place = { 0 }; options_next(command->groups, &place);)
		if (ini_name_is(key + strspn(key, "-"), place.spec->name))
			return place;
	return (struct option_place){ 0 };
}

/// One file may serve several commands.
static bool is_for_another_command(const struct ini_entry *entry, bool shared)
{
	for (const struct command *const *command = commands; *command; command++) {
		if (shared ? (*command)->configurable && find_key(*command, entry->key).spec
			   : ini_name_is(entry->section, (*command)->name))
			return true;
	}
	return false;
}

static struct error *read_entry(const struct ini_entry *entry, void *context)
{
	const struct config *config = context;
	const struct command *command = config->request->command;
	bool shared = !*entry->section || ini_name_is(entry->section, "heaptally");
	if (!shared && !ini_name_is(entry->section, command->name)) {
		if (is_for_another_command(entry, false))
			return NULL;
		return error_new("[%s] is not a known section; use [%s]", entry->section, command->name);
	}

	struct option_place place = find_key(command, entry->key);
	if (!place.spec && !(shared && is_for_another_command(entry, true))) {
		const char *near = options_suggest(command->groups, entry->key);
		if (near)
			return error_new("'%s' is not a setting; did you mean '%s'?", entry->key, near);
		return error_new("'%s' is not a setting of %s", entry->key, command->name);
	}
	if (place.spec && *entry->value) {
		SCOPED(memory)
		char *origin = string_format("%s:%u: %s", config->path, entry->line, entry->key);
		request_add(config->request, (struct assignment){ place, entry->value, SOURCE_FILE, origin });
	}
	return NULL;
}

struct error *request_read_config(struct request *request)
{
	for (struct option_place place = { 0 }; options_next(request->command->groups, &place);)
		read_variable(request, place);
	if (!request->config_path)
		request->config_path = variable_value("HEAPTALLY_CONFIG");
	struct config config = { request, request->config_path };
	return config.path ? ini_load(config.path, read_entry, &config) : NULL;
}
