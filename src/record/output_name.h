/// The names of a recording's files.
#pragma once

#include "launch/step.h"

/// Whose files they are. In a parallel job, names must tell that apart from all others.
struct output_owner {
	struct step step;
	bool is_node; ///< All ranks of a node, and not one rank.
	bool is_second; ///< The node's name is taken, so `starter_rank` is added.
	int32_t starter_rank; ///< The rank that started the node's collector.
};

/// Fills in %r, %h and %p, and adds before the extension what is still needed to tell owners apart.
/// NULL stays NULL. The caller frees the result, here and below.
char *output_name(const char *pattern, const struct output_owner *owner, pid_t pid);
/// Of a profile without -o.
char *output_default_name(const char *program, const struct output_owner *owner, pid_t pid);
