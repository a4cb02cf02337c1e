/// Decides which frames of Python, R, Julia, JavaScript and Java stacks are shown, and which count as library
/// code. Private to src/query.
#pragma once

#include "query/stacks.h"

/// Whether its functions are known only from a perf map.
static inline bool language_is_jit(unsigned language)
{
	return language == LANGUAGE_JAVASCRIPT || language == LANGUAGE_JAVA;
}

static inline bool language_is_script(unsigned language)
{
	return language == LANGUAGE_PYTHON || language == LANGUAGE_R || language == LANGUAGE_JULIA ||
	       language_is_jit(language);
}

/// Whether a function of a runtime's own library works for its caller, as `numeric` does in R.
bool language_wraps(const struct label *label);

/// Replaces the nodes by ones without the frames that `options` hide. They keep their numbers.
void languages_fold(struct stacks *stacks, const struct stack_options *options);
