/* Labels what a program allocates, for sp-rtrace-postproc -C and heaptally's --context.
 * Link with -lsp-rtrace1. Contexts belong to the whole process and may overlap. Any thread may call. */
#ifndef SP_RTRACE_CONTEXT_H
#define SP_RTRACE_CONTEXT_H

#define SP_CONTEXT_NAME_SIZE 32
#define SP_CONTEXT_REGISTRY_SIZE 32

#ifdef __cplusplus
extern "C" {
#endif

/* Gives 1, 2, 4 and so on, or 0 when all 32 are taken. */
unsigned int sp_context_create(const char *name);
/* These take one id or several ORed together, and ignore those that were never created. They do not nest. */
void sp_context_enter(unsigned int id);
void sp_context_exit(unsigned int id);
unsigned int sp_context_get_mask(void);
unsigned int sp_context_get_count(void);

#ifdef __cplusplus
}
#endif

#endif
