/// MALT's JSON, read as a profile.
#include "fuzz.h"

#include "open/format.h"

#include <jansson.h>
#include <string.h>

extern const struct input_format malt_format;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(error) struct error *err = malt_format.read(fuzz_write(FUZZ_IN, data, size), &profile);
	if (!err)
		fuzz_check_profile(profile);
	return 0;
}

static json_t *random_value(uint64_t *seed, json_t *old, json_t *root)
{
	char text[256] = "?";
	switch (fuzz_random_below(seed, 8)) {
	case 0:
		return json_deep_copy(json_object_get(root, fuzz_random_below(seed, 2) ? "leaks" : "run"));
	case 1:
		return json_real(fuzz_random_below(seed, 2) ? 1e300 : -0.5);
	case 2:
	case 3:
		snprintf(text, sizeof text, "%s", json_is_string(old) ? json_string_value(old) : "0x1");
		return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, strlen(text) + 1, sizeof text));
	default:
		return json_real((double)fuzz_random_number(seed, 1));
	}
}

/// Replaces or removes a value somewhere below `node`.
static void spoil_value(uint64_t *seed, json_t *node, json_t *root)
{
	size_t index = fuzz_random_below(seed, json_object_size(node) + json_array_size(node));
	void *member = json_object_iter(node);
	for (size_t i = 0; member && i < index; i++)
		member = json_object_iter_next(node, member);
	json_t *child = member ? json_object_iter_value(member) : json_array_get(node, index);
	if (json_object_size(child) + json_array_size(child) && fuzz_random_below(seed, 16))
		spoil_value(seed, child, root);
	else if (!fuzz_random_below(seed, 8))
		member ? json_object_del(node, json_object_iter_key(member)) : json_array_remove(node, index);
	else if (member)
		json_object_iter_set_new(node, member, random_value(seed, child, root));
	else
		json_array_set_new(node, index, random_value(seed, child, root));
}

/// Mostly keeps the JSON well formed, since a library checks that.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint64_t state = seed;
	json_t *root = seed % 8 ? json_loadb((char *)data, size, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
	if (!root)
		return LLVMFuzzerMutate(data, size, max_size);
	for (uint64_t left = 1 + fuzz_random_below(&state, 16); left; left--)
		spoil_value(&state, root, root);
	size = json_dumpb(root, (char *)data, max_size, JSON_COMPACT);
	json_decref(root);
	return LESSER(size, max_size);
}
