/// libsp-rtrace1: prints the records of the text format.
#include "compat/rtrace/library/sp_rtrace_formatter.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <time.h>

#define PRINT sp_rtrace_print_comment

const char *header_fields[SP_RTRACE_HEADER_MAX] = { "version", "arch",   "timestamp",       "process",
						    "pid",     "filter", "backtrace depth", "origin" };

int sp_rtrace_print_comment(FILE *out, const char *format, ...)
{
	va_list values;
	va_start(values, format);
	int length = vfprintf(out, format, values);
	va_end(values);
	return length < 0 ? -errno : 0;
}

int sp_rtrace_print_header(FILE *out, const sp_rtrace_header_t *header)
{
	char date[32] = "";
	struct tm fields;
	if (localtime_r(&(time_t){ time(NULL) }, &fields))
		strftime(date, sizeof date, "%Y.%-m.%-d %T", &fields);
	int failure = 0;
	for (int key = 0; key < SP_RTRACE_HEADER_MAX && !failure; key++) {
		const char *value = key == SP_RTRACE_HEADER_VERSION ? "2.0" : header->fields[key];
		if (value || key == SP_RTRACE_HEADER_TIMESTAMP)
			failure = PRINT(out, "%s=%s, ", header_fields[key], value ? value : date);
	}
	return failure ? failure : PRINT(out, "\n");
}

int sp_rtrace_print_mmap(FILE *out, const sp_rtrace_mmap_t *mapping)
{
	return PRINT(out, ": %s => 0x%lx-0x%lx\n", mapping->module, mapping->from, mapping->to);
}

int sp_rtrace_print_context(FILE *out, const sp_rtrace_context_t *context)
{
	return PRINT(out, "@ %lx : %s\n", context->id, context->name);
}

int sp_rtrace_print_resource(FILE *out, const sp_rtrace_resource_t *resource)
{
	if (resource->id < 1 || resource->id > 32)
		return -EINVAL;
	return PRINT(out, "<%x> : %s (%s)%s\n", 1u << (resource->id - 1), resource->type, resource->desc,
		     resource->flags & SP_RTRACE_RESOURCE_REFCOUNT ? " [refcount]" : "");
}

int sp_rtrace_print_attachment(FILE *out, const sp_rtrace_attachment_t *attachment)
{
	return PRINT(out, "& %s : %s\n", attachment->name, attachment->path);
}

static unsigned present_ms(void)
{
	struct timespec now = { 0 };
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (unsigned)(now.tv_sec % (24L * 60 * 60) * 1000 + now.tv_nsec / 1000000);
}

int sp_rtrace_print_call(FILE *out, const sp_rtrace_fcall_t *call)
{
	char context[16] = "", moment[32] = "", operands[48];
	unsigned time_ms = call->timestamp == UINT_MAX ? present_ms() : call->timestamp;
	if (call->context)
		snprintf(context, sizeof context, "@%x ", call->context);
	if (time_ms)
		snprintf(moment, sizeof moment, "[%02u:%02u:%02u.%03u] ", time_ms / 3600000,
			 time_ms / 60000 % 60, time_ms / 1000 % 60, time_ms % 1000);
	if (call->type == SP_RTRACE_FTYPE_ALLOC)
		snprintf(operands, sizeof operands, "(%u) = 0x%lx", (unsigned)call->res_size, call->res_id);
	else
		snprintf(operands, sizeof operands, "(0x%lx)", call->res_id);
	bool has_type = call->res_type_flag == SP_RTRACE_FCALL_RFIELD_NAME && call->res_type;
	return PRINT(out, "%d. %s%s%s%s%s%s%s\n", call->index, context, moment, call->name,
		     has_type ? "<" : "", has_type ? (const char *)call->res_type : "", has_type ? ">" : "",
		     operands);
}

int sp_rtrace_print_args(FILE *out, const sp_rtrace_farg_t *arguments)
{
	int failure = 0;
	for (; arguments->name && !failure; arguments++)
		failure = PRINT(out, "\t$%s = %s\n", arguments->name, arguments->value);
	return failure;
}

int sp_rtrace_print_trace_step(FILE *out, void *address, const char *name)
{
	return PRINT(out, "\t0x%lx%s%s\n", (pointer_t)address, name ? " " : "", name ? name : "");
}

int sp_rtrace_print_trace(FILE *out, const sp_rtrace_ftrace_t *trace)
{
	int failure = 0;
	for (unsigned long i = 0; i < trace->nframes && !failure; i++)
		failure = sp_rtrace_print_trace_step(out, (void *)trace->frames[i],
						     trace->resolved_names ? trace->resolved_names[i] : NULL);
	return failure ? failure : PRINT(out, "\n");
}
