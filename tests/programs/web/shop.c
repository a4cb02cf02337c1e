/// Gives every panel of the web view something to show. Some names try to pass for markup.
#include <heaptally.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define NOINLINE __attribute__((noinline))

enum {
	ORDERS = 2048,
	ORDER_BYTES = 4000,
	KEPT_EVERY = 64,
	CATALOGUE_BYTES = 6 << 20,
};

char price_list[1 << 20];
void *orders[ORDERS], *receipts[ORDERS / KEPT_EVERY], *catalogue;

static NOINLINE void *filled(size_t size)
{
	return memset(malloc(size), 1, size);
}

static NOINLINE void load_catalogue(size_t size)
{
	catalogue = memset(malloc(size), 1, size); // </script><script>alert(1)</script>
}

static NOINLINE void take_orders(void)
{
	for (int i = 0; i < ORDERS; i++) {
		orders[i] = filled(ORDER_BYTES);
		if (i % KEPT_EVERY == KEPT_EVERY - 1)
			receipts[i / KEPT_EVERY] = malloc(ORDER_BYTES + 8);
		if (i % 256 == 0)
			usleep(4000);
	}
}

static NOINLINE void write_log(void)
{
	char *text = malloc(16);
	for (size_t size = 32; size <= 1600; size += 16)
		text = realloc(text, size);
	free(text);
}

// NOLINTNEXTLINE(misc-no-recursion)
static NOINLINE void sort_shelf(int depth)
{
	free(filled(100));
	if (depth)
		sort_shelf(depth - 1);
}

static NOINLINE void *clerk(void *unused)
{
	pthread_setname_np(pthread_self(), "<i>clerk</i>");
	sort_shelf(9);
	return unused;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
static NOINLINE void lose_parcels(void)
{
	for (int i = 0; i < 5; i++)
		memset(malloc(777), 0, 777);
}
// NOLINTEND(clang-analyzer-unix.Malloc)

/// The tests give it another name of the same length.
static void *function_with_a_name_like_some_markup(void);

int main(int argc, char **argv)
{
	(void)argv;
	if (!fork())
		_exit(!filled(50000));
	wait(NULL);
	memset(price_list, 1, sizeof price_list);
	load_catalogue(argc > 1 ? CATALOGUE_BYTES / 2 : CATALOGUE_BYTES);
	heaptally_mark("<b>opened</b>");
	heaptally_enter_context("sales");
	take_orders();
	heaptally_leave_context();
	heaptally_snapshot("busy");
	pthread_t thread;
	pthread_create(&thread, NULL, clerk, NULL);
	pthread_join(thread, NULL);
	write_log();
	lose_parcels();
	free(function_with_a_name_like_some_markup());
	for (int i = 0; i < ORDERS; i++)
		free(orders[i]);
	memset(orders, 0, sizeof orders);
	heaptally_mark("closed");
	return open("/dev/null", O_RDONLY) < 0;
}

#line 1 "<img src=x onerror=alert(1)>.c"
static NOINLINE void *function_with_a_name_like_some_markup(void)
{
	return memset(malloc(300000), 1, 300000);
}
