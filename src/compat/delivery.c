#include "compat/delivery.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "profile/validate.h"

#include <sys/mman.h>

static int (*host)(char *const *arguments);
static const struct delivery *current;
static size_t delivered_snapshots;
static bool *has_failed; ///< Shared with the collector.
static struct string_pool words;

void delivery_set_host(int (*call)(char *const *arguments))
{
	host = call;
}

void delivery_add_word(struct text_list *arguments, const char *format, ...)
{
	va_list values;
	va_start(values, format);
	SCOPED(memory) char *word = string_vformat(format, values);
	va_end(values);
	array_add(arguments, string_pool_text(&words, string_pool_intern(&words, word)));
}

int delivery_call(const struct text_list *arguments, const struct delivery *delivery)
{
	SCOPED(array) struct text_list terminated = { 0 };
	ARRAY_EACH(word, arguments)
		array_add(&terminated, *word);
	array_add(&terminated, NULL);
	void *page =
		mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	has_failed = page == MAP_FAILED ? NULL : page;
	current = delivery;
	int status = host((char *const *)terminated.items);
	current = NULL;
	return !status && has_failed && *has_failed ? STATUS_NOT_DELIVERED : status;
}

void delivery_fail(struct error *err)
{
	terminal_say("%s", error_text(err));
	error_free(err);
	if (has_failed)
		*has_failed = true;
}

void delivery_announce(int32_t pid)
{
	if (current && current->announce)
		current->announce(pid, current->context);
}

bool delivery_needs_stderr(void)
{
	return current && !current->is_mute;
}

void delivery_offer(const struct profile *profile, bool is_final)
{
	if (!current)
		return;
	size_t snapshots = 0;
	ARRAY_EACH(moment, &profile->moments)
		snapshots += moment->kind == MOMENT_SNAPSHOT;
	if (!is_final && snapshots <= delivered_snapshots)
		return;
	delivered_snapshots = snapshots;
	struct profile *copy = profile_copy(profile);
	profile_validate(copy);
	current->write(copy, is_final, current->context);
}
