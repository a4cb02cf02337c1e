/// Adds the agent's variables to a program's environment, or takes them out.
#include "wire/environment.h"

#include "wire/handshake.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"
#define PRELOAD_SEPARATORS ": "

static const char *value_of(const char *entry, const char *name)
{
	size_t length = strlen(name);
	return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_get(char *const *environment, const char *name)
{
	const char *value = NULL;
	for (; environment && *environment && !value; environment++)
		value = value_of(*environment, name);
	return value;
}

int32_t environment_get_number(char *const *environment, const char *name)
{
	const char *digits = environment_get(environment, name);
	int32_t number = 0, length = 0;
	for (; digits && length < 9 && digits[length] >= '0' && digits[length] <= '9'; length++)
		number = number * 10 + (digits[length] - '0');
	return length && !digits[length] ? number : -1;
}

/// Unlike getenv(), the loader takes the last.
static const char *preload_list(char *const *environment)
{
	const char *list = NULL;
	for (; environment && *environment; environment++)
		if (value_of(*environment, PRELOAD))
			list = value_of(*environment, PRELOAD);
	return list;
}

static size_t entry_count(char *const *environment)
{
	size_t count = 0;
	while (environment && environment[count])
		count++;
	return count;
}

static const char *last_component(const char *path, size_t length)
{
	const char *slash = memrchr(path, '/', length);
	return slash ? slash + 1 : path;
}

/// By file name, since people preload it by relative paths, and a second copy would hook the first.
static bool is_agent(const char *item, size_t length, const char *agent_path)
{
	const char *name = last_component(item, length),
		   *own = last_component(agent_path, strlen(agent_path));
	return (size_t)(item + length - name) == strlen(own) && memcmp(name, own, strlen(own)) == 0;
}

static bool preload_is_right(const char *list, const struct injection *injection)
{
	size_t own_length = strlen(injection->agent_path);
	if (injection->preload)
		return list && strncmp(list, injection->agent_path, own_length) == 0 &&
		       strcspn(list + own_length, PRELOAD_SEPARATORS) == 0;
	for (size_t length; list && *list; list += length ? length : 1) {
		length = strcspn(list, PRELOAD_SEPARATORS);
		if (is_agent(list, length, injection->agent_path))
			return false;
	}
	return true;
}

bool environment_is_of_inner_recording(char *const *environment, const struct injection *injection)
{
	const char *address = environment_get(environment, ADDRESS_VARIABLE);
	return address && strcmp(address, value_of(injection->address_entry, ADDRESS_VARIABLE)) != 0;
}

size_t environment_room(char *const *environment, const struct injection *injection)
{
	const char *list = preload_list(environment);
	const char *address = environment_get(environment, ADDRESS_VARIABLE);
	if (environment_is_of_inner_recording(environment, injection) ||
	    ((address || !injection->preload) && preload_is_right(list, injection)))
		return 0;
	return (entry_count(environment) + 3) * sizeof(char *) +
	       sizeof PRELOAD "=:" + strlen(injection->agent_path) + (list ? strlen(list) : 0);
}

/// The agent goes first, so that it sees the calls before a preloaded allocator answers them.
static bool compose_preload(const char *list, const struct injection *injection, char *entry)
{
	char *const start = stpcpy(entry, PRELOAD "=");
	char *end = injection->preload ? stpcpy(start, injection->agent_path) : start;
	for (size_t length; list && *list; list += length ? length : 1) {
		length = strcspn(list, PRELOAD_SEPARATORS);
		if (!length || is_agent(list, length, injection->agent_path))
			continue;
		if (end != start)
			*end++ = ':';
		end = mempcpy(end, list, length);
	}
	*end = '\0';
	return end != start;
}

char **environment_compose(char *const *environment, const struct injection *injection, void *room)
{
	size_t count = entry_count(environment);
	char **next = room, *preload = (char *)(next + count + 3);
	for (size_t i = 0; i < count; i++)
		if (!value_of(environment[i], PRELOAD) && !value_of(environment[i], ADDRESS_VARIABLE))
			*next++ = environment[i];
	if (compose_preload(preload_list(environment), injection, preload))
		*next++ = preload;
	if (injection->preload)
		*next++ = (char *)injection->address_entry;
	*next = NULL;
	return room;
}
