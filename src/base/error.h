/// Errors with a message. A function that can fail returns `struct error *`, which is NULL on success and is
/// freed by the caller.
#pragma once

#include "base/macros.h"
#include "base/scope.h"

struct error;

MUST_USE __attribute__((returns_nonnull)) PRINTF(1) struct error *error_new(const char *format, ...);
/// "<formatted text>: <what `number` means>".
MUST_USE __attribute__((returns_nonnull))
PRINTF(2) struct error *error_from_errno(int number, const char *format, ...);
/// Puts "<formatted text>: " before the message. NULL stays NULL.
MUST_USE PRINTF(2) struct error *error_wrap(struct error *error, const char *format, ...);

const char *error_text(const struct error *error);
/// The errno that caused it, or 0.
int error_number(const struct error *error);

void error_free(struct error *error);
DEFINE_DROP(error)

/// Returns the error of `call`, if there is one, from the calling function.
#define TRY(call) \
	do { \
		struct error *failure_ = (call); \
		if (failure_) \
			return failure_; \
	} while (0)
