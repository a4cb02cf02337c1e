/// Quotes words and command lines for a POSIX shell.
#pragma once

/// `word`, quoted only if a shell would change it. Control characters are written as $'\n' is, so the
/// result is one line and safe to print. The caller frees it.
char *shell_quote(const char *word);
/// The quoted words of `argv`, which ends with NULL, with spaces between. The caller frees it.
char *shell_join(char *const *argv);
