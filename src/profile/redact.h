/// Implements --redact. It removes what identifies a user or a machine from a profile: arguments, hosts,
/// folders, and the names of data files and peers. Programs, libraries and source files keep their base name.
#pragma once

#include "profile/schema.h"

/// In place. No string stays that no row refers to.
void profile_redact(struct profile *profile);

/// Points the text columns of `row`, which is of `profile` or a copy of such a row, to what remains of their
/// texts, in `pool`.
void redact_row(const struct profile *profile, const struct table *table, void *row,
		struct string_pool *pool);

/// A name that the program chose, without the folders of any path in it. The caller frees it.
char *redact_name(const char *name);
