/// Names the kind of data that a sample of a block's words shows.
#include "graph/objects/content.h"

#include "base/memory.h"
#include "base/units.h"

enum {
	MAX_EXACT_BYTES = 1024,
};

enum content content_sample_verdict(const struct content_sample *sample)
{
	uint64_t others = 0;
	for (int content = CONTENT_ZEROES + 1; content < CONTENT_COUNT; content++)
		others += sample->counts[content];
	for (int content = CONTENT_ZEROES + 1; others && content < CONTENT_MIXED; content++)
		// One word in twenty of random bytes looks like a number, so a few such prove nothing.
		if (sample->counts[content] * UINT64_C(4) >= others * 3 &&
		    (content != CONTENT_FLOATS || others >= 3))
			return (enum content)content;
	return others ? CONTENT_MIXED : CONTENT_ZEROES;
}

static bool has_exact_size(enum content content, uint64_t size)
{
	return size <= MAX_EXACT_BYTES && (content == CONTENT_POINTERS || content == CONTENT_MIXED);
}

uint64_t content_size_class(enum content content, uint64_t size)
{
	return has_exact_size(content, size) ? size
					     : UINT64_C(1) << (64 - __builtin_clzll((size - !!size) | 15));
}

char *content_name(enum content content, uint64_t size_class)
{
	static const char *const names[] = { [CONTENT_ZEROES] = "zeroes",
					     [CONTENT_TEXT] = "text",
					     [CONTENT_FLOATS] = "floating-point numbers",
					     [CONTENT_POINTERS] = "pointers",
					     [CONTENT_MIXED] = "unknown data" };
	return has_exact_size(content, size_class)
		       ? string_format("[%s, %s B]", names[content], format_count(size_class).text)
		       : string_format("[%s, up to %s]", names[content], format_size(size_class).text);
}
