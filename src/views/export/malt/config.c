/// Lists MALT's configuration keys and their defaults.
#include "views/export/malt/config.h"

#include <stdlib.h>
#include <string.h>

#define KEY_ROW(identifier, section, name, json_name, kind, default_value) \
	{ section, name, json_name, MALT_KIND_##kind, default_value },

const struct malt_key_spec malt_keys[MALT_KEY_COUNT] = { MALT_KEYS(KEY_ROW) };

struct malt_key_name malt_newer_name(enum malt_key key)
{
	static const struct malt_key_name renamed[MALT_KEY_COUNT] = {
		[MALT_LINEAR] = { "time", "linear" },
		[MALT_BUCKET] = { "addr2line", "bucket" },
		[MALT_RESOLVERS] = { "addr2line", "threads" },
		[MALT_SAMPLING] = { "sampling", "enabled" },
		[MALT_SAMPLING_BYTES] = { "sampling", "volume" },
	};
	return renamed[key].name ? renamed[key]
				 : (struct malt_key_name){ malt_keys[key].section, malt_keys[key].name };
}

const char *malt_text(const struct malt_config *config, enum malt_key key)
{
	return config->values[key] ? config->values[key] : malt_keys[key].default_value;
}

bool malt_is(const struct malt_config *config, enum malt_key key, const char *word)
{
	return strcmp(malt_text(config, key), word) == 0;
}

bool malt_flag(const struct malt_config *config, enum malt_key key)
{
	return malt_is(config, key, "true");
}

uint64_t malt_number(const struct malt_config *config, enum malt_key key)
{
	return strtoull(malt_text(config, key), NULL, 10);
}

void drop_malt_config(struct malt_config *config)
{
	for (size_t key = 0; key < MALT_KEY_COUNT; key++)
		free(config->values[key]);
}
