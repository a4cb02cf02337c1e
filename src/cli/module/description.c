/// Reads the description from which `heaptally module` generates a tracker.
#include "cli/module/description.h"

#include "base/ini.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "cli/module/syntax.h"

#include <heaptally_tracker.h>
#include <string.h>

enum {
	MAX_FUNCTIONS = 256,
	MAX_NAME_BYTES = 64,
};

/// A key that sets one excerpt of its section's struct.
struct key {
	const char *name, *rtrace_name;
	size_t offset;
	bool is_expression;
};

#define RESOURCE_KEY(field) offsetof(struct described_resource, field)
#define FUNCTION_KEY(field) offsetof(struct described_function, field)

static const struct key resource_keys[] = {
	{ "name", "name", RESOURCE_KEY(name) },
	{ "description", "description", RESOURCE_KEY(description) },
	{ "flags", "flags", RESOURCE_KEY(flags) },
	{ 0 },
};

static const struct key function_keys[] = {
	{ "function", "proto", FUNCTION_KEY(declaration) },
	{ "resource", "resource", FUNCTION_KEY(resource_name) },
	{ "symbol", "symbol_name", FUNCTION_KEY(symbol) },
	{ "name", "report_name", FUNCTION_KEY(shown_name) },
	{ "id", "res_id", FUNCTION_KEY(id), true },
	{ "size", "res_size", FUNCTION_KEY(size), true },
	{ "text", "text", FUNCTION_KEY(text), true },
	{ "fail", "fail", FUNCTION_KEY(fail), true },
	{ 0 },
};

static struct excerpt excerpt_of(const struct ini_entry *entry)
{
	return (struct excerpt){ string_copy(entry->value), entry->line };
}

static struct error *set_key(const struct key *keys, void *row, const struct ini_entry *entry)
{
	struct suggestion suggestion = { .typed = entry->key };
	for (const struct key *key = keys; key->name; key++) {
		struct excerpt *field = (struct excerpt *)((char *)row + key->offset);
		suggestion_offer(&suggestion, key->name);
		suggestion_offer(&suggestion, key->rtrace_name);
		if (!ini_name_is(entry->key, key->name) && !ini_name_is(entry->key, key->rtrace_name))
			continue;
		if (field->text)
			return error_new("%s was already given in line %u", entry->key, field->line);
		field->line = entry->line;
		if (*entry->value && key->is_expression)
			return expression_translate(entry->value, &field->text);
		field->text = *entry->value ? string_copy(entry->value) : NULL;
		return NULL;
	}
	if (suggestion.best)
		return error_new("[%s] has no key '%s'; did you mean %s?", entry->section, entry->key,
				 suggestion.best);
	return error_new("[%s] has no key '%s'", entry->section, entry->key);
}

static struct error *read_module_key(struct description *description, const struct ini_entry *entry)
{
	bool is_include = ini_name_is(entry->key, "include") || ini_name_is(entry->key, "include[]");
	if (is_include || ini_name_is(entry->key, "library")) {
		if (!is_plain_name(entry->value, is_include ? "./+- " : ".+-"))
			return error_new(
				is_include ? "expected a header's name without brackets, such as sqlite3.h"
					   : "expected a library's name as -l takes it, such as sqlite3");
		array_add(is_include ? &description->includes : &description->libraries, excerpt_of(entry));
	} else if (ini_name_is(entry->key, "name")) {
		if (!is_plain_name(entry->value, "-") || strlen(entry->value) > MAX_NAME_BYTES)
			return error_new("a name is up to %d letters, digits, '_' and '-'", MAX_NAME_BYTES);
		free(description->name.text);
		description->name = excerpt_of(entry);
	} else if (!ini_name_is(entry->key, "version") && !ini_name_is(entry->key, "description")) {
		return error_new("[%s] has no key '%s'; it has name, include and library", entry->section,
				 entry->key);
	}
	return NULL;
}

static struct error *read_function_key(struct description *description, const struct ini_entry *entry)
{
	__typeof__(description->functions) *all = &description->functions;
	if (!all->count || all->items[all->count - 1].line != entry->section_line)
		array_add(all, { .line = entry->section_line,
				 .releases = ini_name_is(entry->section, "release"),
				 .is_rtrace = ini_name_is(entry->section, "function") });
	if (all->count > MAX_FUNCTIONS)
		return error_new("a tracker may have at most %d functions", MAX_FUNCTIONS);
	struct described_function *function = &all->items[all->count - 1];
	if (ini_name_is(entry->key, "sync") || ini_name_is(entry->key, "ft_name"))
		return NULL;
	if (!ini_name_is(entry->key, "args[]"))
		return set_key(function_keys, function, entry);
	struct shown_argument argument = { .name.line = entry->line };
	TRY(shown_argument_parse(entry->value, &argument));
	array_add(&function->shown, argument);
	return NULL;
}

static struct error *read_key(const struct ini_entry *entry, void *context)
{
	struct description *description = context;
	const char *section = entry->section;
	if (ini_name_is(section, "module") || ini_name_is(section, "impl"))
		return read_module_key(description, entry);
	if (ini_name_is(section, "create") || ini_name_is(section, "release") ||
	    ini_name_is(section, "function"))
		return read_function_key(description, entry);
	if (!ini_name_is(section, "resource"))
		return error_new("'%s' is not under [module], [resource], [create] or [release]", entry->key);
	__typeof__(description->resources) *all = &description->resources;
	if (!all->count || all->items[all->count - 1].line != entry->section_line)
		array_add(all, { .line = entry->section_line });
	return set_key(resource_keys, &all->items[all->count - 1], entry);
}

/// The checks below leave the line of a fault in `*line`.
static struct error *check_resource(const struct description *description,
				    struct described_resource *resource, unsigned *line)
{
	const char *name = resource->name.text, *flags = resource->flags.text;
	*line = name ? resource->name.line : resource->line;
	if (resource - description->resources.items >= HEAPTALLY_TRACKER_MAX_RESOURCES)
		return error_new("a tracker may have at most %d resources", HEAPTALLY_TRACKER_MAX_RESOURCES);
	if (!name || !is_plain_name(name, "-") || strlen(name) > MAX_NAME_BYTES)
		return error_new("a resource needs a name of up to %d letters, digits, '_' and '-'",
				 MAX_NAME_BYTES);
	if (ini_name_is(name, "memory") || ini_name_is(name, "heap") || ini_name_is(name, "mapping"))
		return error_new("every profile has a resource '%s' already; choose another name", name);
	for (const struct described_resource *other = description->resources.items; other < resource; other++)
		if (strcasecmp(other->name.text, name) == 0)
			return error_new("line %u has a resource '%s' already", other->name.line, name);
	*line = resource->flags.line;
	resource->counted = flags != NULL;
	if (flags && !ini_name_is(flags, "refcount"))
		return error_new("the only flag is refcount");
	return NULL;
}

static struct error *find_resource(const struct description *description, struct described_function *function)
{
	const char *name = function->resource_name.text;
	if (!name && description->resources.count > 1)
		return error_new("there are several resources, so this needs 'resource = NAME'");
	for (; name && function->resource < description->resources.count; function->resource++)
		if (strcasecmp(description->resources.items[function->resource].name.text, name) == 0)
			return NULL;
	return name ? error_new("no [resource] is named '%s'", name) : NULL;
}

static struct error *choose_id(struct described_function *function)
{
	const struct prototype *prototype = &function->prototype;
	unsigned line = function->declaration.line;
	if (function->id.text)
		return NULL;
	if (function->releases ? !prototype->arguments.count : strcmp(prototype->result, "void") == 0)
		return error_new("%s has no %s, so it needs 'id = ...'", prototype->name,
				 function->releases ? "parameter" : "result");
	function->id =
		(struct excerpt){ string_copy(function->releases ? prototype->arguments.items[0] : "rc"),
				  line };
	if (!function->releases && !function->fail.text)
		function->fail = (struct excerpt){
			string_copy(strchr(prototype->result, '*') ? "!rc" : "(intptr_t)rc < 0"), line
		};
	return NULL;
}

static struct error *check_function(struct description *description, struct described_function *function,
				    unsigned *line)
{
	*line = function->declaration.text ? function->declaration.line : function->line;
	if (!function->declaration.text)
		return error_new("this section needs '%s = PROTOTYPE'",
				 function->is_rtrace ? "proto" : "function");
	TRY(prototype_parse(function->declaration.text, &function->prototype));
	if (function->is_rtrace && !function->size.text)
		return error_new("[function] needs res_size, which is '0' for one that releases");
	function->releases |= function->is_rtrace && strcmp(function->size.text, "0") == 0;
	TRY(choose_id(function));
	*line = function->resource_name.text ? function->resource_name.line : function->line;
	TRY(find_resource(description, function));
	description->resources.items[function->resource].sized |=
		!function->releases && function->size.text && strcmp(function->size.text, "1") != 0;
	return NULL;
}

static struct error *check(struct description *description, unsigned *line)
{
	if (!description->name.text) {
		const char *file = basename(description->path);
		description->name = (struct excerpt){ string_copy_n(file, strcspn(file, ".")), 1 };
	}
	if (!description->resources.count)
		array_add(&description->resources,
			  { .name = { string_copy(description->name.text), description->name.line } });
	ARRAY_EACH(resource, &description->resources)
		TRY(check_resource(description, resource, line));
	ARRAY_EACH(function, &description->functions)
		TRY(check_function(description, function, line));
	return NULL;
}

struct error *description_load(struct description *description)
{
	TRY(ini_load(description->path, read_key, description));
	if (!description->functions.count)
		return error_new("%s describes no function; it needs a [create] section", description->path);
	unsigned line = 0;
	struct error *err = check(description, &line);
	return error_wrap(err, "%s:%u", description->path, line);
}

static void free_excerpts(const struct key *keys, void *row)
{
	for (const struct key *key = keys; key->name; key++)
		free(((struct excerpt *)((char *)row + key->offset))->text);
}

void drop_description(struct description *description)
{
	free(description->name.text);
	ARRAY_EACH(include, &description->includes)
		free(include->text);
	ARRAY_EACH(library, &description->libraries)
		free(library->text);
	ARRAY_EACH(resource, &description->resources)
		free_excerpts(resource_keys, resource);
	ARRAY_EACH(function, &description->functions) {
		free_excerpts(function_keys, function);
		prototype_free(&function->prototype);
		ARRAY_EACH(argument, &function->shown)
			free(argument->name.text);
		array_free(&function->shown);
	}
	array_free(&description->includes);
	array_free(&description->libraries);
	array_free(&description->resources);
	array_free(&description->functions);
}
