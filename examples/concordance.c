/// Reads text, notes the lines on which each word occurs, and prints how often each does.
/// It has three habits for a profiler to find: a node for every occurrence, a short-lived copy of every
/// word, and a table sized for far more words than it meets.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	BUCKET_COUNT = 1 << 21
};

struct occurrence {
	struct occurrence *next;
	size_t line;
};

struct word {
	struct word *next;
	struct occurrence *occurrences;
	size_t count;
	char text[];
};

static void *xcalloc(size_t count, size_t size)
{
	void *memory = calloc(count, size);
	if (!memory) {
		perror("concordance");
		exit(EXIT_FAILURE);
	}
	return memory;
}

static struct word **table_new(void)
{
	return xcalloc(BUCKET_COUNT, sizeof(struct word *));
}

static char *lower_case_copy(const char *text, size_t length)
{
	char *copy = xcalloc(length + 1, 1);
	for (size_t i = 0; i < length; i++)
		copy[i] = (char)tolower((unsigned char)text[i]);
	return copy;
}

static struct word *find_word(struct word **table, const char *text)
{
	size_t hash = 0;
	for (const char *at = text; *at; at++)
		hash = hash * 31 + (unsigned char)*at;
	struct word **link = &table[hash % BUCKET_COUNT];
	while (*link && strcmp((*link)->text, text) != 0)
		link = &(*link)->next;
	if (!*link) {
		*link = xcalloc(1, sizeof **link + strlen(text) + 1);
		memcpy((*link)->text, text, strlen(text) + 1);
	}
	return *link;
}

static void add_occurrence(struct word *word, size_t line)
{
	struct occurrence *occurrence = xcalloc(1, sizeof *occurrence);
	*occurrence = (struct occurrence){ word->occurrences, line };
	word->occurrences = occurrence;
	word->count++;
}

static void index_line(struct word **table, const char *text, size_t line)
{
	while (*text) {
		size_t length = 0;
		while (isalpha((unsigned char)text[length]))
			length++;
		if (length) {
			char *key = lower_case_copy(text, length);
			struct word *word = find_word(table, key);
			free(key);
			add_occurrence(word, line);
		}
		text += length ? length : 1;
	}
}

int main(void)
{
	struct word **table = table_new();
	char *text = NULL;
	size_t capacity = 0;
	for (size_t line = 1; getline(&text, &capacity, stdin) >= 0; line++)
		index_line(table, text, line);
	free(text);

	for (size_t i = 0; i < BUCKET_COUNT; i++)
		for (const struct word *word = table[i]; word; word = word->next)
			printf("%zu %s, last on line %zu\n", word->count, word->text,
			       word->occurrences->line);
	return 0;
}
