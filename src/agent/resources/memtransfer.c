/// `--track memtransfer`: counts the bytes that libc copies or sets. What the compiler inlines is not seen.
#include "agent/resources/tracker.h"

#include <string.h>
#include <wchar.h>

static struct resource_type transfers[] = {
	{ "memtransfer", "bytes copied or set", RESOURCE_SIZED | RESOURCE_IS_EVENT },
};

#define WIDE(count) ((count) * sizeof(wchar_t))
#define LENGTH_OF(text) strlen((const char *)(text))
#define AT_MOST(text, count) strnlen((const char *)(text), count)
#define WIDE_LENGTH_OF(text) WIDE(wcslen((const wchar_t *)(text)))
#define WIDE_AT_MOST(text, count) WIDE(wcsnlen((const wchar_t *)(text), count))

// The name, the source (or what is set), and the size. FORTIFIED ones have a __NAME_chk too.
// clang-format off
#define FORTIFIED(X) \
	X(memcpy, b, c) X(mempcpy, b, c) X(memmove, b, c) X(memset, a, c) X(explicit_bzero, a, b) \
	X(strcpy, b, LENGTH_OF(b)) X(stpcpy, b, LENGTH_OF(b)) X(strcat, b, LENGTH_OF(b)) \
	X(strncpy, b, c) X(stpncpy, b, c) X(strncat, b, AT_MOST(b, c)) \
	X(strlcpy, b, AT_MOST(b, c - (c > 0))) \
	X(wmemcpy, b, WIDE(c)) X(wmempcpy, b, WIDE(c)) X(wmemmove, b, WIDE(c)) X(wmemset, a, WIDE(c)) \
	X(wcscpy, b, WIDE_LENGTH_OF(b)) X(wcpcpy, b, WIDE_LENGTH_OF(b)) X(wcscat, b, WIDE_LENGTH_OF(b)) \
	X(wcsncpy, b, WIDE(c)) X(wcpncpy, b, WIDE(c)) X(wcsncat, b, WIDE_AT_MOST(b, c))
#define PLAIN(X) \
	X(bcopy, a, c) X(bzero, a, b) X(strdup, a, LENGTH_OF(a)) X(strndup, a, AT_MOST(a, b)) \
	X(wcsdup, a, WIDE_LENGTH_OF(a))

#define HOOK(name, entry, id, size) \
	WORD_HOOK(name) \
	{ \
		resource_created(transfers, (struct creation){ entry, id, size }, CALLER()); \
		return CALL_REAL(name); \
	}
#define PLAIN_HOOK(name, id, size) HOOK(name, #name, id, size)
#define BOTH_HOOKS(name, id, size) HOOK(name, #name, id, size) HOOK(__##name##_chk, #name, id, size)
PLAIN(PLAIN_HOOK)
FORTIFIED(BOTH_HOOKS)

#define PLAIN_ROW(name, ...) TRACKER_ROW(name),
#define BOTH_ROWS(name, ...) TRACKER_ROW(name), TRACKER_ROW(__##name##_chk),
static const struct redirection hooks[] = { PLAIN(PLAIN_ROW) FORTIFIED(BOTH_ROWS) };
// clang-format on

const struct tracker memtransfer_tracker = { TRACKER_TYPES(transfers), TRACKER_HOOKS(hooks) };
