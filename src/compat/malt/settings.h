/// Reads MALT's settings as users write them. An unknown key is a warning on standard error.
#pragma once

#include "base/error.h"
#include "views/export/malt/config.h"

/// Checks the value, and stores it in its plain form.
MUST_USE struct error *malt_set(struct malt_config *config, enum malt_key key, const char *value);
/// Items `section:key=value`, with semicolons or commas between.
MUST_USE struct error *malt_set_options(struct malt_config *config, const char *items);
MUST_USE struct error *malt_load_ini(struct malt_config *config, const char *path);
void malt_write_ini(const struct malt_config *config, FILE *out);

/// The preset's options. Letter case is ignored.
MUST_USE struct error *malt_preset(const char *name, const char **options);
void malt_list_presets(FILE *out);

/// Whether `word` is the long option `name`, or its first letter after one dash.
bool malt_is_option(const char *word, const char *name);

/// Prints "MALT: <text>" as one printable line on standard error.
PRINTF(1) void malt_say(const char *format, ...);
