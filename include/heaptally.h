/* Lets a C or C++ program steer heaptally and label what it allocates.
 *
 * There is nothing to link. When the program is not being recorded, each call returns after a few
 * nanoseconds and does nothing. With HEAPTALLY_DISABLE defined, the calls compile to nothing.
 *
 * Any thread may call any function. None changes errno or allocates. Names are copied, and cut at 255 bytes.
 */
#ifndef HEAPTALLY_H
#define HEAPTALLY_H

#include <errno.h>
#include <stddef.h>

#if defined(__linux__) && !defined(HEAPTALLY_DISABLE)
#include <unistd.h>
#endif

#ifdef __GNUC__
#define HEAPTALLY_INLINE static __inline__ __attribute__((always_inline, unused))
#else
#define HEAPTALLY_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* How the functions below reach the agent, which answers this query to sysconf() with the address of its
 * table. The C library rejects it. Members are only ever added at the end. */
#define HEAPTALLY_QUERY 0x48544c59

struct heaptally_table {
	size_t size;
	int (*is_recording)(void);
	void (*set_recording)(int on);
	void (*pause_thread)(int pause);
	void (*mark)(const char *name);
	void (*snapshot)(const char *name);
	void (*enter_context)(int whole_process, const char *name);
	void (*leave_context)(int whole_process);
	void (*pool_add)(const void *start, size_t size);
	void (*pool_reset)(const void *start, size_t size);
	void (*pool_remove)(const void *start, size_t size);
	void (*pool_alloc)(const void *object, size_t size);
	void (*pool_free)(const void *object);
};

/* The table, if an agent is present and its table has a member at `offset`. */
HEAPTALLY_INLINE const struct heaptally_table *heaptally_find(size_t offset)
{
#if defined(__linux__) && !defined(HEAPTALLY_DISABLE)
	int saved_errno = errno;
	long answer = sysconf(HEAPTALLY_QUERY);
	const struct heaptally_table *table = (const struct heaptally_table *)answer;
	errno = saved_errno;
	return answer > 0 && offset < table->size ? table : NULL;
#else
	(void)offset;
	return NULL;
#endif
}

#define HEAPTALLY_CALL(member, arguments) \
	do { \
		const struct heaptally_table *heaptally_found = \
			heaptally_find(offsetof(struct heaptally_table, member)); \
		if (heaptally_found) \
			heaptally_found->member arguments; \
	} while (0)

/* Whether an allocation of this thread would be recorded now. */
HEAPTALLY_INLINE int heaptally_is_recording(void)
{
	const struct heaptally_table *table = heaptally_find(offsetof(struct heaptally_table, is_recording));
	return table && table->is_recording();
}

/* Start and stop recording allocations, in all processes of the recording. They do not nest. While it is
 * stopped, frees of recorded blocks still count. `heaptally run --paused` begins stopped. */
HEAPTALLY_INLINE void heaptally_start(void)
{
	HEAPTALLY_CALL(set_recording, (1));
}

HEAPTALLY_INLINE void heaptally_stop(void)
{
	HEAPTALLY_CALL(set_recording, (0));
}

/* The same for the calling thread alone. These nest: each pause needs its own resume. */
HEAPTALLY_INLINE void heaptally_pause_thread(void)
{
	HEAPTALLY_CALL(pause_thread, (1));
}

HEAPTALLY_INLINE void heaptally_resume_thread(void)
{
	HEAPTALLY_CALL(pause_thread, (0));
}

/* Names this exact moment, for --at, --from and --to. A name may be used again: NAME#2 is its second use. */
HEAPTALLY_INLINE void heaptally_mark(const char *name)
{
	HEAPTALLY_CALL(mark, (name));
}

/* A mark that also has the profile so far written to its file. `name` may be NULL. */
HEAPTALLY_INLINE void heaptally_snapshot(const char *name)
{
	HEAPTALLY_CALL(snapshot, (name));
}

/* Charges what this thread allocates to a named context, until the matching leave. Contexts nest, and
 * --context selects one with all that lies inside it. */
HEAPTALLY_INLINE void heaptally_enter_context(const char *name)
{
	HEAPTALLY_CALL(enter_context, (0, name));
}

HEAPTALLY_INLINE void heaptally_leave_context(void)
{
	HEAPTALLY_CALL(leave_context, (0));
}

/* The same for all threads of the process. Each thread's own contexts lie inside these. */
HEAPTALLY_INLINE void heaptally_enter_process_context(const char *name)
{
	HEAPTALLY_CALL(enter_context, (1, name));
}

HEAPTALLY_INLINE void heaptally_leave_process_context(void)
{
	HEAPTALLY_CALL(leave_context, (1));
}

/* Says that a pool will hand out this space. If `start` came from malloc or new, that block stops counting as
 * heap, so that no byte counts twice. Call it before the first object. */
HEAPTALLY_INLINE void heaptally_pool_add(void *start, size_t size)
{
	HEAPTALLY_CALL(pool_add, (start, size));
}

/* An object in a pool's space counts as a heap block from the first of these calls until the second. */
HEAPTALLY_INLINE void heaptally_pool_alloc(void *object, size_t size)
{
	HEAPTALLY_CALL(pool_alloc, (object, size));
}

HEAPTALLY_INLINE void heaptally_pool_free(void *object)
{
	HEAPTALLY_CALL(pool_free, (object));
}

/* Frees every object that starts in this range. */
HEAPTALLY_INLINE void heaptally_pool_reset(void *start, size_t size)
{
	HEAPTALLY_CALL(pool_reset, (start, size));
}

/* The same, and ends what heaptally_pool_add() began. Call it before the space is freed or unmapped. */
HEAPTALLY_INLINE void heaptally_pool_remove(void *start, size_t size)
{
	HEAPTALLY_CALL(pool_remove, (start, size));
}

#ifdef __cplusplus
}

/* clang-format off */
namespace heaptally {

/* Each of these lasts until the end of its scope: `heaptally::context scope("request");` */
class context {
public:
	explicit context(const char *name) { heaptally_enter_context(name); }
	~context() { heaptally_leave_context(); }

private:
	context(const context &);
	context &operator=(const context &);
};

class process_context {
public:
	explicit process_context(const char *name) { heaptally_enter_process_context(name); }
	~process_context() { heaptally_leave_process_context(); }

private:
	process_context(const process_context &);
	process_context &operator=(const process_context &);
};

class thread_pause {
public:
	thread_pause() { heaptally_pause_thread(); }
	~thread_pause() { heaptally_resume_thread(); }

private:
	thread_pause(const thread_pause &);
	thread_pause &operator=(const thread_pause &);
};

}
/* clang-format on */
#endif

#endif
