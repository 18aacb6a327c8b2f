/* Fills, indexes and queries an in-memory table of count rows with libsqlite3. */
#include "workload.h"

#include <sqlite3.h>

static void work(long count)
{
	char *script = sqlite3_mprintf(
		"create table t(id integer primary key, name text, size real);"
		"with recursive n(i) as (select 1 union all select i + 1 from n where i < %ld)"
		" insert into t select i, printf('%%x', i * 7919 %% 10007), i %% 97 from n;"
		"create index by_name on t(name);"
		"select count(*), avg(a.size) from t a join t b on a.name = b.name;"
		"select substr(name, 1, 2), sum(size) from t where name like '%%a%%' group by 1;"
		"update t set name = upper(name) where id %% 3 = 0;",
		count);
	sqlite3 *database;
	if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, script, NULL, NULL, NULL))
		abort();
	sqlite3_close(database);
	sqlite3_free(script);
}

int main(void)
{
	return serve(work);
}
