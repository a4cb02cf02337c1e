/// Plain C structures, each of which keeps a different number of buffers of 100,000 bytes.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
	BUFFER_BYTES = 100000
};

struct entry {
	struct entry *next;
	char *value;
};

typedef struct {
	size_t count;
	double *rows[];
} matrix;

struct leaf {
	struct leaf *left, *right;
	float *weights;
};

struct cat {
	char *purr;
};

struct dog {
	char *bark;
};

struct header {
	int kind;
	char *name;
};

struct derived {
	struct header header;
	long extra;
};

struct {
	struct entry *queue;
	struct entry **buckets;
	matrix *grid;
	struct leaf *tree;
	union {
		struct cat *cat;
		struct dog *dog;
	} pet;
	struct header *base;
	struct entry *stale;
	void *opaque;
} app;

static void *buffer(void)
{
	return memset(malloc(BUFFER_BYTES), 'x', BUFFER_BYTES);
}

static void push(struct entry **list, struct entry *entry)
{
	*entry = (struct entry){ *list, buffer() };
	*list = entry;
}

__attribute__((noinline)) static void remember(void)
{
	static struct entry *in_slab;
	struct entry *slab = calloc(1, 4096 + 8);
	for (int i = 1; i <= 8; i++)
		push(&in_slab, slab + 5 * i);
}

int main(void)
{
	for (int i = 0; i < 4; i++)
		push(&app.queue, malloc(sizeof(struct entry)));
	app.buckets = calloc(16, sizeof(struct entry *));
	for (int i = 0; i < 5; i++)
		push(&app.buckets[i % 2], malloc(sizeof(struct entry)));
	app.grid = malloc(sizeof *app.grid + 6 * sizeof(double *));
	for (app.grid->count = 0; app.grid->count < 6; app.grid->count++)
		app.grid->rows[app.grid->count] = buffer();
	struct leaf **place = &app.tree;
	for (int i = 0; i < 7; i++) {
		*place = calloc(1, sizeof **place);
		(*place)->weights = buffer();
		place = i % 2 ? &(*place)->left : &(*place)->right;
	}
	app.pet.dog = malloc(sizeof(struct dog));
	app.pet.dog->bark = buffer();
	app.base = calloc(1, sizeof(struct derived));
	app.base->name = buffer();
	app.stale = calloc(1, sizeof(long));
	app.opaque = buffer();
	remember();
	return 0;
}
