/// The C source of a tracker. Its own names start with `ht_`, to keep clear of the description's.
#include "cli/module/description.h"

#include "base/memory.h"
#include "cli/module/syntax.h"

#include <string.h>

struct source {
	const struct description *description;
	FILE *out;
};

static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *at = (const unsigned char *)(text ? text : ""); *at; at++)
		fprintf(out, *at < ' ' || strchr("\"\\?", *at) ? "\\%03o" : "%c", *at);
	fputc('"', out);
}

/// Writes one line, which a compiler takes for that line of the description.
static PRINTF(3) void put_line(const struct source *source, unsigned line, const char *format, ...)
{
	fprintf(source->out, "#line %u ", line);
	put_string(source->out, source->description->path);
	fputc('\n', source->out);
	va_list arguments;
	va_start(arguments, format);
	vfprintf(source->out, format, arguments);
	va_end(arguments);
	fputc('\n', source->out);
}

static bool has_result(const struct described_function *function)
{
	return strcmp(function->prototype.result, "void") != 0;
}

static void put_call(const struct source *source, const struct described_function *function, size_t number)
{
	const struct prototype *prototype = &function->prototype;
	fprintf(source->out, "\t%sht_real_%zu(", has_result(function) ? "__auto_type rc = " : "", number);
	for (size_t i = 0; i < prototype->arguments.count; i++)
		fprintf(source->out, "%s%s", i ? ", " : "", prototype->arguments.items[i]);
	fputs(");\n\tint ht_errno = errno;\n", source->out);
	if (function->fail.text && mentions(function->fail.text, "internal_call"))
		fprintf(source->out,
			"\tbool internal_call = ht_same_file(__builtin_return_address(0), (void "
			"*)ht_real_%zu);\n",
			number);
	if (function->fail.text)
		put_line(source, function->fail.line, "\tint ht_done = !(%s);", function->fail.text);
	else
		fputs("\tint ht_done = 1;\n", source->out);
}

static void put_id(const struct source *source, const struct described_function *function)
{
	put_line(source, function->id.line, "\tuint64_t ht_id = (uint64_t)(%s);", function->id.text);
}

static void put_text(const struct source *source, const struct described_function *function)
{
	if (function->text.text) {
		put_line(source, function->text.line, "\tconst char *ht_text = (%s);", function->text.text);
		return;
	}
	fputs("\tchar ht_text[512] = \"\";\n", source->out);
	ARRAY_EACH(argument, &function->shown) {
		fputs("\tht_show(ht_text, sizeof ht_text, ", source->out);
		put_string(source->out, argument->name.text);
		fprintf(source->out, ", '%c',\n", argument->conversion);
		put_line(source, argument->name.line, "\t\t(long long)(%s));", argument->name.text);
	}
}

static void put_creation(const struct source *source, const struct described_function *function,
			 size_t number)
{
	fputs("\theaptally_tracker.host->creating();\n", source->out);
	put_call(source, function, number);
	fputs("\tif (ht_done) {\n", source->out);
	put_id(source, function);
	put_line(source, function->size.text ? function->size.line : function->line,
		 "\tuint64_t ht_size = (%s);", function->size.text ? function->size.text : "1");
	put_text(source, function);
	fputs("\theaptally_tracker.host->created(ht_resource, ", source->out);
	put_string(source->out,
		   function->shown_name.text ? function->shown_name.text : function->prototype.name);
	fputs(", ht_id, ht_size, ht_text);\n\t}\n", source->out);
}

/// Told beforehand where it can be, since another thread may be given the id as soon as it is free.
static void put_release(const struct source *source, const struct described_function *function, size_t number)
{
	if (mentions(function->id.text, "rc")) {
		put_call(source, function, number);
		fputs("\tif (ht_done) {\n", source->out);
		put_id(source, function);
		fputs("\theaptally_tracker.host->released(ht_resource, ht_id);\n\t}\n", source->out);
		return;
	}
	put_id(source, function);
	fprintf(source->out, "\theaptally_tracker.host->%s(ht_resource, ht_id);\n",
		function->fail.text ? "releasing" : "released");
	put_call(source, function, number);
	if (function->fail.text)
		fputs("\theaptally_tracker.host->settle(ht_resource, ht_id, ht_done);\n", source->out);
}

static void put_hook(const struct source *source, const struct described_function *function, size_t number)
{
	const struct prototype *prototype = &function->prototype;
	const char *parameters = *prototype->parameters ? prototype->parameters : "void";
	fputc('\n', source->out);
	put_line(source, function->declaration.line, "static %s (*ht_real_%zu)(%s);", prototype->result,
		 number, parameters);
	put_line(source, function->declaration.line, "static %s ht_hook_%zu(%s) {", prototype->result, number,
		 parameters);
	fprintf(source->out, "\tstruct heaptally_resource *ht_resource = &ht_resources[%zu];\n",
		function->resource);
	(function->releases ? put_release : put_creation)(source, function, number);
	fprintf(source->out, "\terrno = ht_errno;\n%s}\n", has_result(function) ? "\treturn rc;\n" : "");
}

static void put_resources(const struct source *source)
{
	fputs("\nstatic struct heaptally_resource ht_resources[] = {\n", source->out);
	ARRAY_EACH(resource, &source->description->resources) {
		fputs("\t{ ", source->out);
		put_string(source->out, resource->name.text);
		fputs(", ", source->out);
		put_string(source->out, resource->description.text);
		fprintf(source->out, ", 0%s%s, 0 },\n", resource->sized ? " | HEAPTALLY_RESOURCE_SIZED" : "",
			resource->counted ? " | HEAPTALLY_RESOURCE_COUNTED" : "");
	}
	fputs("};\n", source->out);
}

static const char preamble[] =
	"/* Written by `heaptally module`. */\n"
	"#ifndef _GNU_SOURCE\n"
	"#define _GNU_SOURCE\n"
	"#endif\n"
	"#include <errno.h>\n"
	"#include <heaptally_tracker.h>\n"
	"#include <link.h>\n"
	"#include <stdbool.h>\n"
	"#include <stdio.h>\n"
	"#include <string.h>\n"
	"\n"
	"static inline void ht_show(char *text, size_t room, const char *name, char how, long long value)\n"
	"{\n"
	"\tsize_t used = strlen(text);\n"
	"\tconst char *gap = used ? \", \" : \"\";\n"
	"\tif (how == 's' && value)\n"
	"\t\tsnprintf(text + used, room - used, \"%s%s=%.400s\", gap, name, (const char *)value);\n"
	"\telse\n"
	"\t\tsnprintf(text + used, room - used, how == 'x' ? \"%s%s=0x%llx\" : \"%s%s=%lld\", gap, name, "
	"value);\n"
	"}\n"
	"\n"
	"/* Counts the two addresses that lie in this file. A count above 0 ends dl_iterate_phdr(). */\n"
	"static inline int ht_count_inside(struct dl_phdr_info *file, size_t size, void *pair)\n"
	"{\n"
	"\tint count = 0;\n"
	"\tfor (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; "
	"part++)\n"
	"\t\tfor (int i = 0; i < 2 && part->p_type == PT_LOAD; i++)\n"
	"\t\t\tcount += ((uintptr_t *)pair)[i] - file->dlpi_addr - part->p_vaddr < part->p_memsz;\n"
	"\treturn (void)size, count;\n"
	"}\n"
	"\n"
	"static inline bool ht_same_file(void *one, void *other)\n"
	"{\n"
	"\tuintptr_t pair[] = { (uintptr_t)one, (uintptr_t)other };\n"
	"\treturn dl_iterate_phdr(ht_count_inside, pair) == 2;\n"
	"}\n\n";

void description_write_source(const struct description *description, FILE *out)
{
	const struct source source = { description, out };
	fputs(preamble, out);
	ARRAY_EACH(include, &description->includes)
		put_line(&source, include->line, "#include <%s>", include->text);
	put_resources(&source);
	for (size_t i = 0; i < description->functions.count; i++)
		put_hook(&source, &description->functions.items[i], i);

	fputs("\nstatic const struct heaptally_hook ht_hooks[] = {\n", out);
	for (size_t i = 0; i < description->functions.count; i++) {
		const struct described_function *function = &description->functions.items[i];
		fputs("\t{ ", out);
		put_string(out, function->symbol.text ? function->symbol.text : function->prototype.name);
		fprintf(out, ", (void *)ht_hook_%zu, &ht_real_%zu },\n", i, i);
	}
	fprintf(out,
		"};\n\nstruct heaptally_tracker heaptally_tracker = {\n"
		"\tHEAPTALLY_TRACKER_VERSION, ht_resources, %zu, ht_hooks, %zu, NULL\n};\n",
		description->resources.count, description->functions.count);
}
