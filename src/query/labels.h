/// The steps by which stacks_new() turns frames into labels, the named frames that views show. Private to
/// src/query.
#pragma once

#include "query/stacks.h"

/// Fills in `labels`, `frames` and `label_ids`. This alone decides which frames every view shows: a frame
/// that gets no labels is in no stack, and no pattern matches it.
void labels_choose(struct stacks *stacks, const struct stack_options *options);

/// Whether the built-in rules or `more` say that this code allocates on behalf of its caller.
bool wrapper_function(const char *name, const struct text_list *more);
bool wrapper_module(const char *path);
/// Whether the function is of Go's standard library.
bool wrapper_go_library(const char *name, const char *file);

/// Replaces the nodes by ones in which no function occurs twice.
void recursion_fold(struct stacks *stacks);
