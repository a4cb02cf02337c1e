// A client of libsqlite3 that forgets to finalise a statement when a customer is not found.
#include <sqlite3.h>
#include <stdio.h>

static int order_count(sqlite3 *db, const char *customer)
{
	sqlite3_stmt *query;
	sqlite3_prepare_v2(db, "select count from orders where customer = ?", -1, &query, NULL);
	sqlite3_bind_text(query, 1, customer, -1, SQLITE_STATIC);
	if (sqlite3_step(query) != SQLITE_ROW)
		return 0;
	int count = sqlite3_column_int(query, 0);
	sqlite3_finalize(query);
	return count;
}

int main(void)
{
	static const char *const customers[] = { "north", "south", "west" };
	sqlite3 *db;
	sqlite3_open(":memory:", &db);
	sqlite3_exec(
		db,
		"create table orders(customer, count); insert into orders values ('north', 2), ('west', 5)",
		NULL, NULL, NULL);
	for (int i = 0; i < 3; i++)
		printf("%s: %d\n", customers[i], order_count(db, customers[i]));
	sqlite3_close(db);
	return 0;
}
