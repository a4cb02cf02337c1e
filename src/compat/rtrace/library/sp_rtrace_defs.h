/* The records of sp-rtrace's text format, laid out as programs built for that tool expect them. */
#ifndef SP_RTRACE_DEFS_H
#define SP_RTRACE_DEFS_H

typedef unsigned long pointer_t;

enum sp_rtrace_resource_flags_t {
	SP_RTRACE_RESOURCE_DEFAULT = 0,
	SP_RTRACE_RESOURCE_REFCOUNT = 1
};

enum sp_rtrace_fcall_type_t {
	SP_RTRACE_FTYPE_UNDEF,
	SP_RTRACE_FTYPE_FREE,
	SP_RTRACE_FTYPE_ALLOC
};

/* What a call's `res_type` holds. Only a name is printed or parsed. */
enum sp_rtrace_fcall_rfield_t {
	SP_RTRACE_FCALL_RFIELD_UNDEF,
	SP_RTRACE_FCALL_RFIELD_REF,
	SP_RTRACE_FCALL_RFIELD_ID,
	SP_RTRACE_FCALL_RFIELD_NAME
};

enum sp_rtrace_header_index_t {
	SP_RTRACE_HEADER_VERSION,
	SP_RTRACE_HEADER_ARCH,
	SP_RTRACE_HEADER_TIMESTAMP,
	SP_RTRACE_HEADER_PROCESS,
	SP_RTRACE_HEADER_PID,
	SP_RTRACE_HEADER_FILTER,
	SP_RTRACE_HEADER_BACKTRACE_DEPTH,
	SP_RTRACE_HEADER_ORIGIN,
	SP_RTRACE_HEADER_MAX
};

typedef struct sp_rtrace_header_t {
	char *fields[SP_RTRACE_HEADER_MAX]; /* NULL where absent. */
} sp_rtrace_header_t;

/* One event. */
typedef struct sp_rtrace_fcall_t {
	int index;
	unsigned int type, context;
	unsigned int timestamp; /* Milliseconds. 0 prints none, and (unsigned)-1 the present. */
	char *name;
	void *res_type;
	unsigned int res_type_flag;
	pointer_t res_id;
	int res_size;
} sp_rtrace_fcall_t;

typedef struct sp_rtrace_farg_t {
	char *name, *value;
} sp_rtrace_farg_t;

/* A backtrace, innermost first. `resolved_names`, and any of them, may be NULL. */
typedef struct sp_rtrace_ftrace_t {
	unsigned long nframes;
	pointer_t *frames;
	char **resolved_names;
} sp_rtrace_ftrace_t;

typedef struct {
	pointer_t addr;
	char *name; /* NULL if it is not resolved. */
} sp_rtrace_btframe_t;

typedef struct sp_rtrace_mmap_t {
	pointer_t from, to;
	char *module;
} sp_rtrace_mmap_t;

typedef struct sp_rtrace_context_t {
	unsigned long id; /* A bit. */
	char *name;
} sp_rtrace_context_t;

typedef struct sp_rtrace_resource_t {
	unsigned long id; /* From 1 to 32. */
	char *type, *desc;
	unsigned int flags;
} sp_rtrace_resource_t;

typedef struct sp_rtrace_attachment_t {
	char *name, *path;
} sp_rtrace_attachment_t;

#endif
