/// Parses and formats sizes, durations and counts.
#include "base/units.h"

#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct unit {
	const char *spellings; ///< The spellings, each between two `|` characters.
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ "||b|byte|bytes|", 1 },       { "|k|kb|ki|kib|", KIB },
	{ "|m|mb|mi|mib|", MIB },       { "|g|gb|gi|gib|", GIB },
	{ "|t|tb|ti|tib|", GIB << 10 }, { "|pb|pib|", GIB << 20 },
	{ "|eb|eib|", GIB << 30 },      { 0 },
};

static const struct unit time_units[] = {
	{ "|ns|", 1 },
	{ "|us|µs|", NS_PER_US },
	{ "|ms|msec|", NS_PER_MS },
	{ "||s|sec|secs|second|seconds|", NS_PER_S },
	{ "|m|min|mins|minute|minutes|", 60 * NS_PER_S },
	{ "|h|hour|hours|", 3600 * NS_PER_S },
	{ 0 },
};

static const struct unit no_units[] = { { "||", 1 }, { 0 } };

static const char *skip_blanks(const char *at)
{
	while (isspace((unsigned char)*at) || strncmp(at, "\xc2\xa0", 2) == 0)
		at += *at == '\xc2' ? 2 : 1;
	return at;
}

/// A comma counts only before exactly three digits, so "1,5" is refused and not read as 15.
static bool is_group_mark(const char *at)
{
	return (*at == '_' || *at == ',') && strspn(at + 1, "0123456789") == 3;
}

static uint64_t unit_factor(const char *at, const struct unit *units)
{
	size_t length = strcspn(at, " \t\r\n|");
	char wanted[16];
	if (length + 3 > sizeof wanted || *skip_blanks(at + length))
		return 0;
	snprintf(wanted, sizeof wanted, "|%.*s|", (int)length, at);
	while (units->spellings && !strcasestr(units->spellings, wanted))
		units++;
	return units->factor;
}

static bool parse_quantity(const char *text, const struct unit *units, uint64_t *out)
{
	const char *at = skip_blanks(text);
	__uint128_t digits = 0, divisor = 1;
	bool any = false, fraction = false, grouped = false;
	for (; digits <= UINT64_MAX && divisor <= UINT64_MAX; at++) {
		if (isdigit((unsigned char)*at)) {
			digits = digits * 10 + (unsigned)(*at - '0');
			divisor *= fraction ? 10 : 1;
			any = true;
		} else if (*at == '.' && !fraction && units != no_units) {
			fraction = true;
		} else if (any && !fraction && is_group_mark(at)) {
			grouped |= *at == ',';
		} else {
			break;
		}
	}
	uint64_t factor = unit_factor(skip_blanks(at), units);
	// "1,500 GiB" is 1.5 or 1500, depending on who wrote it.
	if (!any || !factor || digits > UINT64_MAX || (grouped && factor != 1))
		return false;
	__uint128_t value = (digits * factor + divisor / 2) / divisor;
	if (value > UINT64_MAX)
		return false;
	*out = (uint64_t)value;
	return true;
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	if (parse_quantity(text, size_units, bytes))
		return NULL;
	return error_new("'%s' is not a size; write one as 4096, 512K or 1.5GiB", text);
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	if (parse_quantity(text, time_units, ns))
		return NULL;
	return error_new("'%s' is not a time; write one as 300ms, 2.5s or 10min", text);
}

struct error *parse_count(const char *text, uint64_t *count)
{
	if (parse_quantity(text, no_units, count))
		return NULL;
	return error_new("'%s' is not a whole number", text);
}

struct error *parse_flag(const char *text, bool *flag)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1", "n", "y" };
	for (size_t i = 0; i < LENGTH(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*flag = i % 2;
			return NULL;
		}
	}
	return error_new("'%s' is neither yes nor no", text);
}

struct figure format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1023.5; unit++)
		value /= 1024;
	struct figure figure;
	snprintf(figure.text, sizeof figure.text, "%.*f %s", unit && value < 99.95, value, names[unit]);
	return figure;
}

struct figure format_duration(uint64_t ns)
{
	struct figure figure;
	uint64_t seconds = ns / NS_PER_S + (ns % NS_PER_S >= NS_PER_S / 2);
	if (ns < 999500 * NS_PER_US)
		snprintf(figure.text, sizeof figure.text, "%.*f ms", ns && ns < 9950 * NS_PER_US,
			 (double)ns / 1e6);
	else if (seconds < 120)
		snprintf(figure.text, sizeof figure.text, "%.*f s", ns < 9995 * NS_PER_MS ? 2 : 1,
			 (double)ns / 1e9);
	else if (seconds < 7200)
		snprintf(figure.text, sizeof figure.text, "%u min %u s", (unsigned)(seconds / 60),
			 (unsigned)(seconds % 60));
	else
		snprintf(figure.text, sizeof figure.text, "%u h %u min", (unsigned)(seconds / 3600),
			 (unsigned)(seconds / 60 % 60));
	return figure;
}

struct figure format_count(uint64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
	struct figure figure = { 0 };
	char *at = figure.text;
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return figure;
}
