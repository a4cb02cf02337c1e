/// Parses --at, --from and --to into a time window.
#include "query/window.h"

#include "base/clock.h"
#include "base/memory.h"
#include "query/choices.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

static const char *name_of(const struct profile *profile, const struct moment *moment)
{
	if (moment->name)
		return profile_text(profile, moment->name);
	return moment->kind == MOMENT_MARK ? "mark" : "snapshot";
}

/// The `wanted`th moment of that name, from 1, or the last if there are fewer. `*count` is its number.
static uint32_t find_named(const struct profile *profile, const char *name, uint64_t wanted, uint64_t *count)
{
	uint32_t found = 0;
	*count = 0;
	for (uint32_t i = 0; i < profile->moments.count && *count < wanted; i++) {
		const struct moment *moment = &profile->moments.items[i];
		if (!moment_is_named(moment))
			continue;
		bool is_as_before =
			found && moment->name && moment->name == profile->moments.items[found].name;
		if (is_as_before || strcmp(name_of(profile, moment), name) == 0) {
			found = i;
			++*count;
		}
	}
	return found;
}

static struct window_end when_exact(const struct profile *profile, size_t moment)
{
	return (struct window_end){ (uint32_t)moment, profile->moments.items[moment].time };
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static struct window_end when_nearest(const struct profile *profile, uint64_t time)
{
	const struct moment *moments = profile->moments.items;
	uint32_t best = 0;
	for (uint32_t i = 1; i < profile->moments.count; i++) {
		int order = COMPARE(distance(moments[i].time, time), distance(moments[best].time, time));
		if (order < 0 || (order == 0 && moments[best].kind == MOMENT_TICK))
			best = i;
	}
	return (struct window_end){ best, time };
}

static struct error *parse_time(const struct profile *profile, const char *text, uint64_t *time)
{
	if (profile->run.time_unit == TIME_NS)
		return parse_duration(text, time);
	if (profile->run.time_unit == TIME_BYTES)
		return error_wrap(parse_size(text, time), "this profile counts time in bytes allocated");
	const char *unit = strcasestr(text, "calls");
	SCOPED(memory)
	char *number = string_copy_n(text, unit && !unit[5] ? (size_t)(unit - text) : SIZE_MAX);
	return error_wrap(parse_count(number, time), "this profile counts time in calls");
}

static struct error *when_at_time(const struct profile *profile, const char *text, struct window_end *out)
{
	uint64_t time = 0, end = profile->moments.items[profile->moments.count - 1].time;
	TRY(parse_time(profile, text, &time));
	// The end as we print it may have been rounded up.
	if (time > end && time - end > end / 20)
		return error_new("%s is after the end of the run, which is at %s", text,
				 format_time(profile, end).text);
	*out = when_nearest(profile, time);
	return NULL;
}

static struct error *refuse_moment(const struct profile *profile, const char *text)
{
	SCOPED(choices) struct choices choices = { 0 };
	choices_add(&choices, "start");
	choices_add(&choices, "peak");
	choices_add(&choices, "end");
	choices_add(&choices, "a time");
	ARRAY_EACH(moment, &profile->moments)
		if (moment_is_named(moment))
			choices_add(&choices, name_of(profile, moment));
	return choices_refuse(&choices, "moment", text);
}

static struct error *when_numbered(const struct profile *profile, const char *text, struct window_end *out)
{
	const char *hash = strrchr(text, '#');
	if (!hash)
		return refuse_moment(profile, text);
	uint64_t wanted = 0, count = 0;
	SCOPED(error) struct error *no_number = parse_count(hash + 1, &wanted);
	SCOPED(memory) char *name = string_copy_n(text, (size_t)(hash - text));
	uint32_t moment = find_named(profile, name, wanted ? wanted : UINT64_MAX, &count);
	if (!count)
		return refuse_moment(profile, text);
	if (no_number || count != wanted)
		return error_new("there is no moment '%s'; those of that name run from #1 to #%s", text,
				 format_count(count).text);
	*out = when_exact(profile, moment);
	return NULL;
}

static struct error *when_parse(const struct profile *profile, uint16_t resource, const char *text, bool last,
				struct window_end *out)
{
	uint64_t count = 0;
	uint32_t named = find_named(profile, text, last ? UINT64_MAX : 1, &count);
	bool reserved = strcmp(text, "peak") == 0 || strcmp(text, "end") == 0;
	if (count && !reserved) {
		*out = when_exact(profile, named);
	} else if (strcasecmp(text, "peak") == 0) {
		*out = when_nearest(profile, profile->resources.items[resource].peak_time);
		out->is_peak = true;
	} else if (strcasecmp(text, "end") == 0) {
		*out = when_exact(profile, profile->moments.count - 1);
	} else if (strcasecmp(text, "start") == 0) {
		*out = when_exact(profile, 0);
	} else if ((isdigit((unsigned char)*text) || *text == '.') && !strchr(text, '#')) {
		return when_at_time(profile, text, out);
	} else {
		return when_numbered(profile, text, out);
	}
	return NULL;
}

struct window window_between(const struct profile *profile, uint32_t from, uint32_t to)
{
	const struct moment *moments = profile->moments.items;
	return (struct window){
		.from = when_exact(profile, from),
		.to = when_exact(profile, to),
		.given = true,
		.whole = from == 0 && to == profile->moments.count - 1,
		.rough = moments[from].kind == MOMENT_TICK || moments[to].kind == MOMENT_TICK,
	};
}

struct window window_whole(const struct profile *profile)
{
	struct window window = window_between(profile, 0, (uint32_t)profile->moments.count - 1);
	window.given = false;
	return window;
}

bool window_is_rounded(const struct profile *profile, const struct window *window)
{
	return window->from.asked_time != profile->moments.items[window->from.moment].time ||
	       window->to.asked_time != profile->moments.items[window->to.moment].time;
}

struct error *window_parse(const struct profile *profile, uint16_t resource, const char *from, const char *to,
			   struct window *out)
{
	struct window_end first = when_exact(profile, 0),
			  last = when_exact(profile, profile->moments.count - 1);
	if (from)
		TRY(when_parse(profile, resource, from, false, &first));
	if (to)
		TRY(when_parse(profile, resource, to, true, &last));
	if (first.asked_time > last.asked_time || first.moment > last.moment)
		return error_new("--from %s (at %s) comes after --to %s (at %s)", from ? from : "start",
				 format_time(profile, first.asked_time).text, to ? to : "end",
				 format_time(profile, last.asked_time).text);
	if (first.moment == last.moment && from && first.asked_time != last.asked_time)
		return error_new("--from %s and --to %s both round to %s; choose a longer window", from,
				 to ? to : "end",
				 format_time(profile, profile->moments.items[first.moment].time).text);

	*out = window_between(profile, first.moment, last.moment);
	out->from = first;
	out->to = last;
	out->given = from || to;
	return NULL;
}

char *moment_name(const struct profile *profile, uint32_t row)
{
	const struct moment *moment = &profile->moments.items[row];
	if (moment->kind == MOMENT_TICK)
		return string_copy(format_time(profile, moment->time).text);
	if (!moment_is_named(moment))
		return string_copy(moment->kind == MOMENT_START ? "start" : "end");

	const char *name = name_of(profile, moment);
	bool reserved = strcmp(name, "peak") == 0 || strcmp(name, "end") == 0;
	return moment->use_number || reserved ? string_format("%s#%u", name, GREATER(moment->use_number, 1))
					      : string_copy(name);
}

void moments_number_names(struct profile *profile)
{
	SCOPED(map) struct map latest = { 0 }; // From a name to one more than the row of its latest use.
	struct string_pool names = { 0 };
	ARRAY_EACH(moment, &profile->moments) {
		moment->use_number = 0;
		if (!moment_is_named(moment))
			continue;
		text_id name = string_pool_intern(&names, name_of(profile, moment));
		uint32_t row = map_get(&latest, name);
		if (row) {
			struct moment *previous = &profile->moments.items[row - 1];
			previous->use_number = GREATER(previous->use_number, 1);
			moment->use_number = previous->use_number + 1;
		}
		map_put(&latest, name, (uint32_t)(moment - profile->moments.items) + 1);
	}
	string_pool_free(&names);
}

struct figure format_time(const struct profile *profile, uint64_t time)
{
	if (profile->run.time_unit == TIME_NS)
		return format_duration(time);
	struct figure figure;
	if (profile->run.time_unit == TIME_CALLS)
		snprintf(figure.text, sizeof figure.text, "%s calls", format_count(time).text);
	else
		snprintf(figure.text, sizeof figure.text, "%s allocated", format_size(time).text);
	return figure;
}

char *moment_address(const struct profile *profile, uint32_t row)
{
	uint64_t time = profile->moments.items[row].time;
	if (profile->moments.items[row].kind != MOMENT_TICK)
		return moment_name(profile, row);
	if (profile->run.time_unit != TIME_NS)
		return string_format("%" PRIu64, time);
	char *text = string_format("%" PRIu64 ".%09" PRIu64 "s", time / NS_PER_S, time % NS_PER_S);
	char *end = strchr(text, 's');
	while (end[-1] == '0' && end[-2] != '.')
		end--;
	memcpy(end, "s", sizeof "s");
	return text;
}

uint32_t moment_nearest(const struct profile *profile, uint64_t time)
{
	return when_nearest(profile, time).moment;
}
