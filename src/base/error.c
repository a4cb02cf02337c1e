/// Creates, wraps and frees errors that carry a message.
#include "base/error.h"

#include "base/memory.h"

#include <string.h>

struct error {
	char *text;
	int number;
};

static void prepend(struct error *error, const char *format, va_list arguments)
{
	SCOPED(memory) char *context = string_vformat(format, arguments);
	SCOPED(memory) char *cause = error->text;
	error->text = cause ? string_format("%s: %s", context, cause) : TAKE(context);
}

struct error *error_new(const char *format, ...)
{
	struct error *error = NEW(struct error);
	va_list arguments;
	va_start(arguments, format);
	prepend(error, format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_from_errno(int number, const char *format, ...)
{
	struct error *error = error_new("%s", strerror(number));
	error->number = number;
	va_list arguments;
	va_start(arguments, format);
	prepend(error, format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	va_list arguments;
	va_start(arguments, format);
	prepend(error, format, arguments);
	va_end(arguments);
	return error;
}

const char *error_text(const struct error *error)
{
	return error->text;
}

int error_number(const struct error *error)
{
	return error->number;
}

void error_free(struct error *error)
{
	if (error)
		free(error->text);
	free(error);
}
