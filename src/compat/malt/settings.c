/// Parses MALT's settings from INI files, option strings and presets.
#include "compat/malt/settings.h"

#include "base/ini.h"
#include "base/intern.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/terminal.h"
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

void malt_say(const char *format, ...)
{
	va_list values;
	va_start(values, format);
	terminal_say_as("MALT", format, values);
	va_end(values);
}

/// Ignores case, '-' and '_', so that `nmMaxSize` is `nm-max-size`.
static bool names_agree(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "-_ ");
		b += strspn(b, "-_ ");
		if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return !*a && !*b;
	}
}

/// MALT_KEY_COUNT if there is none.
static enum malt_key find_key(const char *section, const char *name)
{
	static const struct {
		const char *section, *name;
		enum malt_key key;
	} aliases[] = {
		{ "filter", "exec", MALT_EXE },          { "filter", "children", MALT_CHILDREN },
		{ "info", "enabled", MALT_HIDDEN },      { "python", "intru", MALT_PYTHON },
		{ "python", "enabled", MALT_PYTHON },    { "sampling", "bandwidth", MALT_SAMPLING_BYTES },
		{ "time", "linar-index", MALT_LINEAR },  { "trace", "enable", MALT_TRACE },
		{ "stack", "max-stack", MALT_MAX_STACK }
	};
	for (size_t i = 0; i < LENGTH(aliases); i++)
		if (names_agree(section, aliases[i].section) && names_agree(name, aliases[i].name))
			return aliases[i].key;
	for (enum malt_key key = 0; key < MALT_KEY_COUNT; key++) {
		struct malt_key_name newer = malt_newer_name(key);
		if ((names_agree(section, malt_keys[key].section) &&
		     names_agree(name, malt_keys[key].name)) ||
		    (names_agree(section, newer.section) && names_agree(name, newer.name)))
			return key;
	}
	return MALT_KEY_COUNT;
}

static void warn_of_unknown(const char *origin, const char *section, const char *name)
{
	SCOPED(string_pool) struct string_pool names = { 0 };
	SCOPED(memory) char *typed = string_format("%.100s:%.100s", section, name);
	struct suggestion whole = { typed }, alone = { name };
	const char *by_name = NULL;
	for (const struct malt_key_spec *spec = malt_keys; spec < malt_keys + MALT_KEY_COUNT; spec++) {
		SCOPED(memory) char *full = string_format("%s:%s", spec->section, spec->name);
		const char *kept = string_pool_text(&names, string_pool_intern(&names, full)),
			   *before = alone.best;
		suggestion_offer(&whole, kept);
		suggestion_offer(&alone, spec->name);
		by_name = alone.best != before ? kept : by_name;
	}
	const char *best = whole.best ? whole.best : by_name;
	if (best)
		malt_say("%s: ignoring the unknown key %s; did you mean %s?", origin, typed, best);
	else
		malt_say("%s: ignoring the unknown key %s; 'malt --help' lists the keys", origin, typed);
}

static struct error *check_word(enum malt_key key, const char *value, char **out)
{
	const char *choices = key == MALT_MODE          ? "backtrace, libunwind, enter-exit, python, none"
			      : key == MALT_VERBOSITY   ? "silent, default, verbose"
			      : key == MALT_PYTHON_MODE ? "profile, trace"
			      : key == MALT_FORMAT      ? "1.1, 1.6"
							: "enter-exit, backtrace, none";
	for (const char *at = choices; *at; at += strcspn(at, ","), at += strspn(at, ", ")) {
		SCOPED(memory) char *choice = string_copy_n(at, strcspn(at, ","));
		if (names_agree(value, choice)) {
			*out = TAKE(choice);
			return NULL;
		}
	}
	return error_new("'%.100s' is not one of %s", value, choices);
}

static struct error *check_size(enum malt_key key, const char *value)
{
	char *end;
	double percent = strtod(value, &end);
	bool takes_percent = key != MALT_ON_COUNT && key != MALT_NM_MAX_SIZE && key != MALT_ON_STACK;
	if (!*value ||
	    (takes_percent && percent > 0 && percent <= 100 && strcmp(end + strspn(end, " "), "%") == 0))
		return NULL;
	return parse_size(value, &(uint64_t){ 0 });
}

static struct error *check_value(enum malt_key key, const char *value, char **out)
{
	uint64_t number = 0;
	bool flag = *value && strchr("yYtT1", *value);
	switch (malt_keys[key].kind) {
	case MALT_KIND_FLAG:
		if (!*value || !strchr("yYtT1nNfF0", *value))
			TRY(parse_flag(value, &flag));
		*out = string_copy(flag ? "true" : "false");
		return NULL;
	case MALT_KIND_NUMBER:
		TRY(parse_count(value, &number));
		if (number > INT32_MAX)
			return error_new("it can be at most %d", INT32_MAX);
		*out = string_format("%" PRIu64, number);
		return NULL;
	case MALT_KIND_WORD:
		return check_word(key, value, out);
	case MALT_KIND_SIZE:
		TRY(check_size(key, value));
		break;
	case MALT_KIND_TEXT:
		break;
	}
	*out = string_copy(value);
	return NULL;
}

struct error *malt_set(struct malt_config *config, enum malt_key key, const char *value)
{
	char *checked = NULL;
	TRY(error_wrap(check_value(key, value, &checked), "%s:%s", malt_keys[key].section,
		       malt_keys[key].name));
	free(config->values[key]);
	config->values[key] = checked;
	return NULL;
}

static struct error *set_named(struct malt_config *config, const char *origin, const char *section,
			       const char *name, const char *value)
{
	enum malt_key key = find_key(section, name);
	if (key != MALT_KEY_COUNT)
		return malt_set(config, key, value);
	warn_of_unknown(origin, section, name);
	return NULL;
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (char *end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	size_t length = strlen(text);
	if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/// Whether `text` starts with `section:key=`.
static bool starts_item(const char *text)
{
	for (const char *mark = ":="; *mark; mark++) {
		text += strspn(text, BLANKS);
		size_t length = strspn(text, NAME_LETTERS);
		text += length + strspn(text + length, BLANKS);
		if (!length || *text++ != *mark)
			return false;
	}
	return true;
}

/// Values may hold commas, so one ends an item only where another starts.
static size_t item_length(const char *text)
{
	size_t length = 0;
	while (text[length] && text[length] != ';' &&
	       !(text[length] == ',' && (!text[length + 1] || starts_item(text + length + 1))))
		length++;
	return length;
}

struct error *malt_set_options(struct malt_config *config, const char *items)
{
	for (size_t length; *items; items += length + (items[length] != '\0')) {
		length = item_length(items);
		SCOPED(memory) char *item = string_copy_n(items, length);
		if (!item[strspn(item, BLANKS)])
			continue;
		if (!starts_item(item))
			return error_new("'%.200s' is not of the form section:key=value", item);
		char *value = item, *section = strsep(&value, ":"), *name = strsep(&value, "=");
		TRY(set_named(config, "options", trim(section), trim(name), trim(value)));
	}
	return NULL;
}

/// Whether a word that follows a blank is followed by '='. Free text may hold that, unless the word is a key.
static bool holds_another_key(const struct ini_entry *entry)
{
	enum malt_key own = find_key(entry->section, entry->key);
	bool is_free_text = own != MALT_KEY_COUNT && malt_keys[own].kind == MALT_KIND_TEXT;
	for (const char *at = entry->value; *at; at += strcspn(at, BLANKS), at += strspn(at, BLANKS)) {
		size_t length = strspn(at, NAME_LETTERS);
		if (!length || at[length + strspn(at + length, BLANKS)] != '=')
			continue;
		SCOPED(memory) char *word = string_copy_n(at, length);
		if (!is_free_text || find_key(entry->section, word) != MALT_KEY_COUNT)
			return true;
	}
	return false;
}

struct ini_reading {
	struct malt_config *config;
	const char *path;
};

static struct error *take_entry(const struct ini_entry *entry, void *context)
{
	const struct ini_reading *reading = context;
	if (holds_another_key(entry))
		return error_new("line %u has several keys; put each on a line of its own", entry->line);
	SCOPED(memory) char *origin = string_format("%s:%u", reading->path, entry->line);
	return set_named(reading->config, origin, entry->section, entry->key, entry->value);
}

struct error *malt_load_ini(struct malt_config *config, const char *path)
{
	return ini_load(path, take_entry, &(struct ini_reading){ config, path });
}

void malt_write_ini(const struct malt_config *config, FILE *out)
{
	for (enum malt_key key = 0; key < MALT_KEY_COUNT; key++) {
		const struct malt_key_spec *spec = &malt_keys[key];
		if (!key || strcmp(spec->section, spec[-1].section) != 0)
			fprintf(out, "%s[%s]\n", key ? "\n" : "", spec->section);
		const char *value = malt_text(config, key), *quote = strpbrk(value, " ;#") ? "\"" : "";
		fprintf(out, "%-30s = %s%s%s\n", spec->name, quote, value, quote);
	}
}

#define PYTHON_ONLY "python:stack=enter-exit;python:mix=false;tools:nm=false;stack:mode="
#define PYTHON_MIXED "python:mix=true;stack:mode=backtrace;output:loop-suppress=true;"
#define PYTHON_SAMPLING PYTHON_MIXED "python:stack=backtrace;stack:sampling=true;"

static const struct {
	const char *name, *options;
} presets[] = {
	{ "default", "" },
	{ "python-default", PYTHON_ONLY "python" },
	{ "python-only", PYTHON_ONLY "python" },
	{ "python-domains", PYTHON_ONLY "backtrace" },
	{ "python-no-stack", "python:stack=none;python:mix=false;stack:mode=none" },
	{ "python-full", PYTHON_MIXED "python:stack=enter-exit;python:hide-imports=false" },
	{ "python-sampling", PYTHON_SAMPLING },
	{ "python-sampling-10M", PYTHON_SAMPLING "stack:samplingBw=10485767" },
	{ "python-sampling-20M", PYTHON_SAMPLING "stack:samplingBw=20971529" },
};

struct error *malt_preset(const char *name, const char **options)
{
	for (size_t i = 0; i < LENGTH(presets); i++) {
		if (names_agree(name, presets[i].name)) {
			*options = presets[i].options;
			return NULL;
		}
	}
	return error_new("there is no preset '%.100s'; 'malt -p help' lists them", name);
}

void malt_list_presets(FILE *out)
{
	for (size_t i = 0; i < LENGTH(presets); i++)
		fprintf(out, "%-20s %s\n", presets[i].name, presets[i].options);
}

bool malt_is_option(const char *word, const char *name)
{
	return strcmp(word, name) == 0 || (word[0] == '-' && word[1] == name[2] && !word[2]);
}
