/// `malt-webview`: heaptally's view, with MALT's options.
#include "base/intern.h"
#include "compat/front_end.h"
#include "compat/malt/commands.h"
#include "compat/malt/settings.h"

#include <string.h>

static const char usage[] =
	"Usage: malt-webview [OPTIONS] FILE\n\n"
	"Serves heaptally's view of a MALT or heaptally profile on 127.0.0.1, and prints its address.\n\n"
	"  -p, --port N            the port (default: 8080; 0 picks a free one)\n"
	"  -o, --override OLD:NEW  look in NEW for source files that were built in OLD\n"
	"  -n, --no-auth           accepted; there are no logins\n"
	"  -i, --input FILE        another way to name the file\n";

static struct error *translate(char **words, struct string_pool *texts, struct text_list *arguments)
{
	const char *file = NULL, *port = "8080";
	for (const char *word; (word = *words++);) {
		if (malt_is_option(word, "--no-auth"))
			continue;
		if (*word != '-' && !file) {
			file = word;
			continue;
		}
		if (!malt_is_option(word, "--port") && !malt_is_option(word, "--override") &&
		    !malt_is_option(word, "--input"))
			return error_new("did not expect '%.100s'; see 'malt-webview --help'", word);
		const char *value = *words++;
		if (!value)
			return error_new("%s needs a value", word);
		const char *colon = strchr(value, ':');
		if (malt_is_option(word, "--port"))
			port = value;
		else if (malt_is_option(word, "--input"))
			file = value;
		else if (colon)
			array_add(arguments, string_pool_format(texts, "--source-map=%.*s=%s",
								(int)(colon - value), value, colon + 1));
		else
			return error_new("%s needs OLD:NEW", word);
	}
	if (!file)
		return error_new("name a profile; see 'malt-webview --help'");
	if (port[strspn(port, "0123456789")])
		return error_new("'%.100s' is not a port; the view is not served on Unix sockets", port);
	array_add(arguments, string_pool_format(texts, "--port=%s", port));
	array_add(arguments, "--");
	array_add(arguments, file);
	array_add(arguments, NULL);
	return NULL;
}

int malt_webview_main(int argc, char **argv)
{
	if (argc > 1 && malt_is_option(argv[1], "--help"))
		return fputs(usage, stdout) < 0;
	SCOPED(array) struct text_list arguments = { 0 };
	SCOPED(string_pool) struct string_pool texts = { 0 };
	array_add(&arguments, "view");
	array_add(&arguments, "--no-open");
	SCOPED(error) struct error *err = translate(argv + 1, &texts, &arguments);
	err = err ? err : front_end_exec(arguments.items);
	malt_say("%s", error_text(err));
	return 1;
}
