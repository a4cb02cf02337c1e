/// Looks options up in their tables, and parses their values.
#include "base/options.h"

#include "base/array.h"
#include "base/ini.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/units.h"

#include <string.h>
#include <strings.h>

bool options_next(const struct option_use *uses, struct option_place *place)
{
	if (place->spec && (++place->spec)->name)
		return true;
	for (place->use = place->use ? place->use + 1 : uses; place->use && place->use->group; place->use++) {
		place->spec = place->use->group->options;
		if (place->spec->name)
			return true;
	}
	return false;
}

struct option_place options_find(const struct option_use *uses, const char *name)
{
	for (struct option_place place = { 0 }; options_next(uses, &place);)
		if (strcmp(place.spec->name, name) == 0)
			return place;
	return (struct option_place){ 0 };
}

struct option_place options_find_key(const struct option_use *uses, const char *key)
{
	for (struct option_place place = { 0 }; options_next(uses, &place);)
		if (ini_name_is(key + strspn(key, "-"), place.spec->name))
			return place;
	return (struct option_place){ 0 };
}

const char *options_suggest(const struct option_use *uses, const char *name)
{
	struct suggestion suggestion = { .typed = name };
	for (struct option_place place = { 0 }; options_next(uses, &place);)
		if (!place.spec->hidden)
			suggestion_offer(&suggestion, place.spec->name);
	return suggestion.best;
}

char *option_choices_text(const char *const *choices)
{
	char *text = string_copy(choices[0]);
	for (size_t i = 1; choices[i]; i++) {
		SCOPED(memory) char *start = text;
		text = string_format("%s%s%s", start, choices[i + 1] ? ", " : " or ", choices[i]);
	}
	return text;
}

static struct error *parse_choice(const char *text, const char *const *choices, int *index)
{
	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(choices[i], text) == 0) {
			*index = i;
			return NULL;
		}
	}
	SCOPED(memory) char *known = option_choices_text(choices);
	return error_new("'%s' is not known; choose %s", text, known);
}

static void *field_of(struct option_place place, void *settings)
{
	return (char *)settings + place.use->offset + place.spec->offset;
}

struct error *option_set(struct option_place place, const char *text, void *settings)
{
	void *field = field_of(place, settings);
	switch (place.spec->kind) {
	case OPTION_FLAG:
		return parse_flag(text, field);
	case OPTION_TEXT:
		*(const char **)field =
			place.spec->file == FILE_WRITTEN && strcmp(text, "-") == 0 ? "/dev/stdout" : text;
		return NULL;
	case OPTION_LIST:
		array_add((struct text_list *)field, text);
		return NULL;
	case OPTION_SIZE:
		return parse_size(text, field);
	case OPTION_DURATION:
		return parse_duration(text, field);
	case OPTION_COUNT:
		return parse_count(text, field);
	case OPTION_CHOICE:
		return parse_choice(text, place.spec->choices, field);
	case OPTION_CUSTOM:
		break;
	}
	return place.spec->parse(text, field);
}

struct error *options_list_files(const struct option_use *uses, void *settings, struct file_uses *files)
{
	for (struct option_place place = { 0 }; options_next(uses, &place);) {
		const struct option_spec *spec = place.spec;
		if (spec->file == FILE_NONE)
			continue;
		void *field = field_of(place, settings);
		const struct text_list paths = spec->kind == OPTION_LIST ? *(struct text_list *)field
									 : (struct text_list){ field, 1 };
		SCOPED(memory)
		char *label = spec->file == FILE_READ ? string_format("the file of --%s", spec->name)
			      : spec->letter          ? string_format("-%c", spec->letter)
						      : string_format("--%s", spec->name);
		ARRAY_EACH(path, &paths)
			TRY((spec->file == FILE_READ ? file_uses_read : file_uses_write)(files, label,
											 *path));
	}
	return NULL;
}

void options_release(const struct option_use *uses, void *settings)
{
	for (struct option_place place = { 0 }; options_next(uses, &place);)
		if (place.spec->kind == OPTION_LIST)
			array_free(field_of(place, settings));
}

const char *option_value_name(const struct option_spec *spec)
{
	static const char *const defaults[] = {
		[OPTION_TEXT] = "TEXT",     [OPTION_LIST] = "TEXT", [OPTION_SIZE] = "BYTES",
		[OPTION_DURATION] = "TIME", [OPTION_COUNT] = "N",   [OPTION_CHOICE] = "NAME",
		[OPTION_CUSTOM] = "VALUE",
	};
	return spec->value_name && spec->kind != OPTION_FLAG ? spec->value_name : defaults[spec->kind];
}
