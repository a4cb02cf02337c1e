/// Follows R's console as it reads a script, and matches the statements of the text with those of the parsed
/// code.
#include "agent/runtimes/r_script.h"

#include "agent/runtimes/r_byte_code.h"
#include "agent/runtimes/r_lexer.h"
#include "agent/runtimes/r_statements.h"

#include <fcntl.h>
#include <string.h>

enum {
	MAX_STATEMENTS = 1 << 22,
	FUNCTION_SLOTS = 1 << 14,
	MAX_COMMAND_BYTES = 4096,
};

typedef int console_reader(const char *prompt, unsigned char *text, int max_bytes, int history);
typedef const void *primitive(const void *call, const void *self, const void *arguments, const void *scope);

/// A row of `R_FunTab`.
struct primitive_row {
	const char *name;
	primitive *function;
	int32_t rest[6];
};

/// An assignment holds nearly all that stays, and arithmetic often makes a function's result.
static const char *const followed_primitives[] = { "<-", "=", "<<-", "+", "-", "*", "/", "^" };

static struct {
	console_reader **read_console;
	void (**set_busy)(int is_busy);
	const void *const *const *protected;
	const int *protected_count, *is_interactive;
	const void *const *top_context;
	struct primitive_row *primitives;
} r;

static struct {
	console_reader *read_console;
	void (*set_busy)(int is_busy);
	struct {
		uint32_t row;
		primitive *function;
	} primitives[LENGTH(followed_primitives)];
} next;

/// A piece of parsed code. Its statement 0 is on `line`, and statement N is `statements[base + N]`.
struct body {
	const void *code;
	uint64_t hash; ///< Tells it from other code that has come to its address.
	uint32_t line, base;
};

static struct tables {
	char command[MAX_COMMAND_BYTES];
	struct body functions[FUNCTION_SLOTS];
	struct {
		uint32_t line : 31, is_top_level : 1;
	} statements[MAX_STATEMENTS];
} * tables;

static const char *file;
static struct r_lexer lexer;
static uint32_t lines_read, statement_count, evaluated_count, function_count;
/// R's loop is reading, and not the script itself from stdin().
static bool is_reading_code;
static struct body top; ///< It has no `code` if the statements within it are unknown.
static const void *top_expression;
static const void *anchor;
static int top_index; ///< Among the protected objects.

struct r_primitive_call r_primitive_call;

static int hook_read_console(const char *prompt, unsigned char *buffer, int max_bytes, int history)
{
	int has_text = next.read_console(prompt, buffer, max_bytes, history);
	const char *text = has_text ? (const char *)buffer : "";
	if (is_reading_code && r_lexer_is_idle(&lexer))
		evaluated_count = statement_count;
	for (const char *at = text; is_reading_code && (at = r_lexer_next_statement(&lexer, at));) {
		if (statement_count == MAX_STATEMENTS)
			continue;
		tables->statements[statement_count].line = (lines_read + 1) & INT32_MAX;
		tables->statements[statement_count++].is_top_level = !lexer.depth;
	}
	lines_read += strchr(text, '\n') != NULL;
	anchor = is_reading_code ? buffer : anchor;
	is_reading_code = false;
	return has_text;
}

static void hash_call(const void *call, uint32_t statement, uint32_t last, void *context)
{
	(void)statement, (void)last;
	uint64_t *hash = context;
	*hash = stack_hash_step(*hash, (uintptr_t)call ^ (uintptr_t)r_part(call, R_CAR) << 17);
}

static uint64_t hash_code(const void *code)
{
	uint64_t hash = 0;
	r_statements_walk(code, hash_call, &hash);
	return hash;
}

static struct body *function_slot(const void *code)
{
	size_t slot = stack_hash_step(0, (uintptr_t)code) % FUNCTION_SLOTS;
	while (tables->functions[slot].code && tables->functions[slot].code != code)
		slot = (slot + 1) % FUNCTION_SLOTS;
	return &tables->functions[slot];
}

/// The call is `function`(ARGUMENTS, BODY).
static void add_function(const void *call, uint32_t statement, uint32_t last, void *context)
{
	(void)context;
	const void *rest = r_part(call, R_CDR);
	if (!r_calls(call, "function") || r_type_of(rest) != R_PAIR ||
	    r_type_of(r_part(rest, R_CDR)) != R_PAIR)
		return;
	const void *code = r_part(r_part(rest, R_CDR), R_CAR);
	if (r_type_of(code) != R_CALL || function_count == FUNCTION_SLOTS / 2)
		return;
	struct body *slot = function_slot(code);
	function_count += !slot->code;
	*slot = (struct body){ code, hash_code(code), tables->statements[top.base + statement].line,
			       top.base + last + r_statements_walk(r_part(rest, R_CAR), NULL, NULL) };
}

/// The statements within are used only if the text and the parsed code have as many.
static void begin_expression(const void *code)
{
	uint32_t first = evaluated_count, end = first + 1;
	while (end < statement_count && !tables->statements[end].is_top_level)
		end++;
	bool is_whole = first < statement_count && (end < statement_count || r_lexer_is_idle(&lexer));
	top = (struct body){ .line = is_whole ? tables->statements[first].line : lines_read, .base = first };
	evaluated_count = end < statement_count ? end : statement_count;
	if (!is_whole)
		lexer = (struct r_lexer){ 0 };
	if (is_whole && first + r_statements_walk(code, NULL, NULL) + 1 == end) {
		top.code = code;
		r_statements_walk(code, add_function, NULL);
	}
}

/// R's loop is idle before it reads, and busy once it has parsed and protected an expression.
static void hook_set_busy(int is_busy)
{
	bool is_at_top = !r_part(*r.top_context, R_CONTEXT_NEXT);
	is_reading_code = is_at_top && !is_busy;
	if (is_at_top && is_busy && *r.protected_count > 0) {
		top_index = *r.protected_count - 1;
		top_expression = (*r.protected)[top_index];
		r_primitive_call = (struct r_primitive_call){ 0 };
		begin_expression(top_expression);
	}
	next.set_busy(is_busy);
}

static const void *hook_primitive(const void *call, const void *self, const void *arguments,
				  const void *scope)
{
	size_t i = 0;
	while (i + 1 < LENGTH(next.primitives) &&
	       next.primitives[i].row != FIELD_AT(uint32_t, self, R_PRIMITIVE_ROW))
		i++;
	struct r_primitive_call outer = r_primitive_call;
	r_primitive_call = (struct r_primitive_call){ call, *r.top_context };
	const void *value = next.primitives[i].function(call, self, arguments, scope);
	r_primitive_call = outer;
	return value;
}

static void follow_primitives(void)
{
	for (uint32_t row = 0; nolibc_readable((uintptr_t)r.primitives[row].name); row++) {
		for (size_t i = 0; i < LENGTH(followed_primitives); i++) {
			if (next.primitives[i].function ||
			    strcmp(r.primitives[row].name, followed_primitives[i]) != 0)
				continue;
			next.primitives[i].row = row;
			next.primitives[i].function = r.primitives[row].function;
			r.primitives[row].function = hook_primitive;
		}
	}
}

/// R's launcher writes a space as `~+~`.
static const char *restore_spaces(char *path)
{
	for (char *at = path; (at = strstr(at, "~+~")); memmove(at + 1, at + 3, strlen(at + 3) + 1))
		*at = ' ';
	return path;
}

static const char *find_file(char *command)
{
	long input = SYSTEM(openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	if (input < 0)
		return NULL;
	long bytes = SYSTEM(read, input, command, MAX_COMMAND_BYTES - 2);
	SYSTEM(close, input);
	if (strcmp(basename(command), "R") != 0)
		return NULL;
	for (char *word = command; word < command + bytes && strcmp(word, "--args") != 0;
	     word += strlen(word) + 1) {
		if (strncmp(word, "--file=", strlen("--file=")) == 0)
			return restore_spaces(word + strlen("--file="));
		if (strcmp(word, "-f") == 0)
			return restore_spaces(word + sizeof "-f");
	}
	return NULL;
}

void r_script_find_symbols(struct link_map *object)
{
	r.read_console = runtime_symbol(object, "ptr_R_ReadConsole");
	r.set_busy = runtime_symbol(object, "ptr_R_Busy");
	r.protected = runtime_symbol(object, "R_PPStack");
	r.protected_count = runtime_symbol(object, "R_PPStackTop");
	r.is_interactive = runtime_symbol(object, "R_Interactive");
	r.top_context = runtime_symbol(object, "R_GlobalContext");
	r.primitives = runtime_symbol(object, "R_FunTab");
}

void r_script_start(void)
{
	if (tables || !r.read_console || !r.set_busy || !r.protected || !r.protected_count ||
	    !r.is_interactive || !*r.read_console || !*r.set_busy || *r.is_interactive ||
	    !(tables = nolibc_map(sizeof *tables)))
		return;
	file = find_file(tables->command);
	if (!file) {
		nolibc_unmap(tables, sizeof *tables);
		tables = NULL;
		return;
	}
	next.read_console = *r.read_console;
	next.set_busy = *r.set_busy;
	*r.read_console = hook_read_console;
	*r.set_busy = hook_set_busy;
	if (r.primitives)
		follow_primitives();
}

const char *r_script_file(void)
{
	return file;
}

const void *r_script_anchor(void)
{
	return anchor;
}

uint32_t r_script_top_line(void)
{
	bool is_running = top_expression && top_index < *r.protected_count &&
			  (*r.protected)[top_index] == top_expression;
	return is_running ? top.line : 0;
}

bool r_script_line(const void *closure, struct r_position position, uint32_t *line)
{
	const void *code = file && closure ? r_body_expression(closure) : NULL;
	const struct body *body = code ? function_slot(code) : &top;
	if (closure ? !code || !body->code || body->hash != hash_code(code) : !r_script_top_line())
		return false;
	uint32_t statement = body->code ? r_statement_at(body->code, position) : R_STATEMENT_UNKNOWN;
	if (statement && statement != R_STATEMENT_UNKNOWN)
		*line = tables->statements[body->base + statement].line;
	else
		*line = statement && closure && r_statements_walk(code, NULL, NULL) ? 0 : body->line;
	return true;
}
