/// Copies a text trace through libsp-rtrace1: each line is parsed, and printed from its record.
#include <sp_rtrace_formatter.h>
#include <sp_rtrace_parser.h>

static int print(int type, const sp_rtrace_record_t *record, const char *line)
{
	switch (type) {
	case SP_RTRACE_RECORD_MMAP:
		return sp_rtrace_print_mmap(stdout, &record->mmap);
	case SP_RTRACE_RECORD_CALL:
		return sp_rtrace_print_call(stdout, &record->call);
	case SP_RTRACE_RECORD_TRACE:
		return sp_rtrace_print_trace_step(stdout, (void *)record->frame.addr, record->frame.name);
	case SP_RTRACE_RECORD_ARG:
		return sp_rtrace_print_args(stdout, (sp_rtrace_farg_t[]){ record->arg, { 0 } });
	case SP_RTRACE_RECORD_CONTEXT:
		return sp_rtrace_print_context(stdout, &record->context);
	case SP_RTRACE_RECORD_RESOURCE:
		return sp_rtrace_print_resource(stdout, &record->resource);
	case SP_RTRACE_RECORD_ATTACHMENT:
		return sp_rtrace_print_attachment(stdout, &record->attachment);
	default:
		return *line == '\n'  ? sp_rtrace_print_trace(stdout, &(sp_rtrace_ftrace_t){ 0 })
		       : *line == '#' ? sp_rtrace_print_comment(stdout, "%s", line)
				      : -1;
	}
}

int main(void)
{
	char line[4096] = "";
	sp_rtrace_header_t header;
	sp_rtrace_parser_parse_header(fgets(line, sizeof line, stdin) ? line : "", &header);
	int failure = sp_rtrace_print_header(stdout, &header);
	sp_rtrace_parser_free_header(&header);
	while (!failure && fgets(line, sizeof line, stdin)) {
		sp_rtrace_record_t record;
		int type = sp_rtrace_parser_parse_record(line, &record);
		failure = print(type, &record, line);
		sp_rtrace_parser_free_record(type, &record);
	}
	return failure != 0;
}
