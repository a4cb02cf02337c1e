/* Reads sp-rtrace's text format, a line at a time. Link with -lsp-rtrace1. */
#ifndef SP_RTRACE_PARSER_H
#define SP_RTRACE_PARSER_H

#include "sp_rtrace_defs.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
	SP_RTRACE_RECORD_NONE = 0,
	SP_RTRACE_RECORD_MMAP = 0x01,
	SP_RTRACE_RECORD_COMMENT = 0x02,
	SP_RTRACE_RECORD_CALL = 0x04,
	SP_RTRACE_RECORD_TRACE = 0x08,
	SP_RTRACE_RECORD_ARG = 0x10,
	SP_RTRACE_RECORD_CONTEXT = 0x20,
	SP_RTRACE_RECORD_RESOURCE = 0x40,
	SP_RTRACE_RECORD_ATTACHMENT = 0x80,
	SP_RTRACE_RECORD_ALL = 0xffff
} sp_rtrace_record_type_t;

typedef union {
	sp_rtrace_mmap_t mmap;
	sp_rtrace_fcall_t call;
	sp_rtrace_btframe_t frame;
	sp_rtrace_farg_t arg;
	sp_rtrace_context_t context;
	sp_rtrace_resource_t resource;
	sp_rtrace_attachment_t attachment;
} sp_rtrace_record_t;

/* Reads the first line. Its strings, like a record's, come from malloc(). */
void sp_rtrace_parser_parse_header(const char *line, sp_rtrace_header_t *header);
void sp_rtrace_parser_free_header(sp_rtrace_header_t *header);

/* Gives the line's type. Any line that is no record is a comment, and fills in nothing. */
int sp_rtrace_parser_parse_record(const char *line, sp_rtrace_record_t *record);
void sp_rtrace_parser_free_record(int type, sp_rtrace_record_t *record);
/* From now on, and in every thread, types that are not in `mask` give SP_RTRACE_RECORD_NONE. */
void sp_rtrace_parser_set_mask(int mask);

#ifdef __cplusplus
}
#endif

#endif
