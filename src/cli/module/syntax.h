/// Parses the C declarations and Python expressions in a tracker's description.
#pragma once

#include "cli/module/description.h"

/// `out` starts zeroed, and must be freed even after an error.
MUST_USE struct error *prototype_parse(const char *text, struct prototype *out);
void prototype_free(struct prototype *prototype);

/// Turns one of rtrace-module-gen's Python expressions into C, which the caller frees. Text that does not
/// start like one is taken to be C already.
MUST_USE struct error *expression_translate(const char *text, char **out);
/// "ArgStr('path')". The caller frees the name.
MUST_USE struct error *shown_argument_parse(const char *text, struct shown_argument *out);

/// Whether C text has `name` as a whole word, and not as a member.
bool mentions(const char *text, const char *name);
/// Whether it is made of letters, digits and the characters of `others`.
bool is_plain_name(const char *text, const char *others);
