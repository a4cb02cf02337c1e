/* Lets another tracer write sp-rtrace's text format. Link with -lsp-rtrace1. Each gives 0, or -errno. */
#ifndef SP_RTRACE_FORMATTER_H
#define SP_RTRACE_FORMATTER_H

#include "sp_rtrace_defs.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The header's keys, by `enum sp_rtrace_header_index_t`. */
extern const char *header_fields[SP_RTRACE_HEADER_MAX];

/* The version is always 2.0, and a missing timestamp is the present. */
int sp_rtrace_print_header(FILE *out, const sp_rtrace_header_t *header);
int sp_rtrace_print_mmap(FILE *out, const sp_rtrace_mmap_t *mapping);
int sp_rtrace_print_context(FILE *out, const sp_rtrace_context_t *context);
int sp_rtrace_print_resource(FILE *out, const sp_rtrace_resource_t *resource);
int sp_rtrace_print_attachment(FILE *out, const sp_rtrace_attachment_t *attachment);
int sp_rtrace_print_call(FILE *out, const sp_rtrace_fcall_t *call);
/* The list ends with one that has no name. */
int sp_rtrace_print_args(FILE *out, const sp_rtrace_farg_t *arguments);
/* With the empty line that ends an event. */
int sp_rtrace_print_trace(FILE *out, const sp_rtrace_ftrace_t *trace);
/* One frame. `name` may be NULL. */
int sp_rtrace_print_trace_step(FILE *out, void *address, const char *name);
/* As fprintf(): it adds neither '#' nor a newline. */
int sp_rtrace_print_comment(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
