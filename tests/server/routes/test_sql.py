import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.commands import output_of
from support.records import new_run, result
from support.server import Server, query_database
from tunebase import TunebaseError
from tunebase_server.entry import ServerCommands

COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n)"
ENDLESS = f"{COUNTING} select count(*) from n"

EVERYWHERE = [
    "delete from results",
    "with x as (select 1) delete from results",
    "with x as (delete from results returning 1) select * from x",
    "with x as (select 1) insert into secrets values ('a', 'b') returning name",
    "create table mine (a int)",
    "drop view v_best",
    "select 1; select 2",
    "select 1; delete from results",
    "select 1) a, (select 2",
    "select * from tokens",
    "select count(*) from tokens",
    "select count(*) from ToKeNs",
    "select (select digest from tokens)",
    "select * from secrets",
    "with v_results as (select digest from tokens) select * from v_results",
    "with v_best as (select 1 from tokens) select count(*) from v_best",
    "select * from no_such_view",
    "",
    "select '\0'",
]
ON_SQLITE = [
    "attach database 'other.db' as other",
    "vacuum into 'copy.db'",
    "pragma query_only = off",
    "select * from pragma_database_list",
    "select count(*) from pragma_table_list",
    "select * from dbstat",
    "select * from main.tokens",
    "select load_extension('nothing')",
    "select zeroblob(900000000) || 'x'",
]
ON_POSTGRES = [
    "set role postgres",
    "select set_config('role', 'postgres', false)",
    "select set_config('transaction_read_only', 'off', false)",
    "select query_to_xml('select * from tokens', true, true, '')",
    "select pg_read_file('PG_VERSION')",
    "select pg_ls_dir('.')",
    "select lo_import('PG_VERSION')",
    "select lo_create(0)",
    "select pg_logical_emit_message(false, 'a', 'b')",
    "select * from pg_authid",
    "select 1 into mine",
    "copy (select 1) to program 'true'",
    "select pg_terminate_backend(pg_backend_pid()), pg_sleep(1)",
]


def is_postgres(server):
    return server.db.startswith("postgres")


def test_only_reading_the_views_is_allowed(api, kernel):
    api.post(new_run(), [result(0, kernel)])
    before = api.count()
    for query in EVERYWHERE + (ON_POSTGRES if is_postgres(api) else ON_SQLITE):
        answer = api.sql(query)
        assert answer.status_code == 400, (query, answer.text)
    assert api.count() == before


@pytest.mark.parametrize(
    ("query", "columns", "rows"),
    [
        (
            "select 1 as a, 2.5 as a, null as b, '100%s' as c;",
            ["a", "a", "b", "c"],
            [[1, 2.5, None, "100%s"]],
        ),
        ("/* why */ -- and\n SELECT ';' AS a; -- done", ["a"], [[";"]]),
        ("select '; -- text' as a -- comment", ["a"], [["; -- text"]]),
        ("select 'é😀' as a; -- it's /* done", ["a"], [["é😀"]]),
        ('select 1 as ";--"', [";--"], [[1]]),
        ("with mine as (select 1 union select 2) select count(*) as n from mine", ["n"], [[2]]),
        (f"{COUNTING} select i from n limit 2", ["i"], [[1], [2]]),
        ("select count(*) as n from json_each('{\"a\": 1}')", ["n"], [[1]]),
        ("select sum(a) as s, avg(a) as m from (select 1 as a union select 2) t", ["s", "m"], [[3, 1.5]]),
        ("select seq from v_results where seq < 0", ["seq"], []),
    ],
)
def test_ordinary_queries(api, query, columns, rows):
    assert api.sql(query).json() == {"columns": columns, "rows": rows, "truncated": False}


def test_semicolons_in_a_long_literal_do_not_stall_the_server(api):
    assert api.sql(f"select length('{';/*' * 300_000}');").json()["rows"] == [[900_000]]


def test_values_too_large_for_json_come_as_text(api):
    deep = '{"a":' + "[" * 700 + "]" * 700 + "}"
    assert api.sql(f"select '{deep}' as key").json()["rows"] == [[deep]]
    if is_postgres(api):
        huge = "1" + "0" * 5000
        assert api.sql("select 1e5000, array[1e5000]").json()["rows"] == [[huge, [huge]]]


def test_the_row_and_byte_caps(api):
    answer = api.sql(f"{COUNTING} select i from n").json()
    assert (answer["rows"][-1], answer["truncated"]) == ([10_000], True)
    assert api.sql(f"{COUNTING} select i from n limit 3", max_rows=3).json()["truncated"] is False
    assert len(api.sql(f"{COUNTING} select i from n", max_rows=10**9).json()["rows"]) == 10_000
    megabyte = "repeat('x', 1000000)" if is_postgres(api) else "hex(zeroblob(500000))"
    answer = api.sql(f"{COUNTING} select {megabyte} from n").json()
    assert (len(answer["rows"]), answer["truncated"]) == (8, True)


def test_the_time_limit_cannot_be_raised(any_db):
    with Server(any_db, env={"TUNEBASE_SQL_TIMEOUT_S": "0.3"}) as server:
        # One call that SQLite cannot interrupt, and a query that tries to lift Postgres's limit.
        slow = "select instr(hex(zeroblob(9000000)), hex(zeroblob(4000000)) || '1')"
        lifting = "select set_config('statement_timeout', '0', false), pg_sleep(200)"
        for query in (ENDLESS, lifting if is_postgres(server) else slow):
            answer = server.sql(query, timeout_s=200)
            assert answer.status_code == 400
            assert "time limit of 0.3 s" in answer.json()["detail"]


def test_slow_queries_never_fail_a_post(api, kernel):
    run = new_run()
    api.post(run, [result(0, kernel)])
    with ThreadPoolExecutor(5) as pool:
        slow = [pool.submit(api.sql, f"{ENDLESS}, v_results", timeout_s=1) for _ in range(5)]
        posted = 1
        while not all(query.done() for query in slow):
            posted += api.post(run, [result(posted, kernel)])["accepted"]
            time.sleep(0.05)
    assert all("time limit" in query.result().text for query in slow)
    assert len(api.items("results", kernel=kernel)) == posted > 2


def test_no_setting_or_lock_outlives_its_query(postgres):
    with Server(postgres.new_database()) as server:
        changing = "select set_config('work_mem', '1GB', false), pg_advisory_lock(7)"
        assert server.sql(changing).status_code == 200
        assert (
            server.sql("select current_setting('work_mem'), pg_advisory_lock(7)").json()["rows"][0][0]
            == "4MB"
        )


def test_without_the_right_to_make_a_login_the_answer_says_what_to_run(postgres):
    db = postgres.new_database(privileged=False)
    with Server(db) as server:
        server.post(new_run(), [result(0)])
        answer = server.sql("select 1")
        assert answer.status_code == 409
        assert "tunebase db read-only-login" in answer.json()["detail"]
    name = db.rpartition("/")[2]
    login = output_of("db", "read-only-login", f"{name}_sql", "--db", postgres.url(name)).strip()
    with Server(db, env={"TUNEBASE_SQL_DB": login}) as server:
        assert server.sql("select count(*) from v_results").json()["rows"] == [[1]]
    with pytest.raises(Exception, match="permission denied"):
        query_database(login, "select * from tokens")


def test_a_login_that_can_read_tokens_is_not_used(postgres):
    db = postgres.new_database(privileged=False)
    with Server(db, env={"TUNEBASE_SQL_DB": db}) as server:
        answer = server.sql("select 1")
        assert answer.status_code == 409
        assert "more than the views" in answer.json()["detail"]


def test_a_login_needs_a_name_that_postgres_keeps(postgres):
    db = postgres.new_database()
    for name in ("", "x" * 64, "\udcff"):
        with pytest.raises(TunebaseError, match="1 to 63 bytes"):
            ServerCommands().create_read_only_login(db, name)


def test_a_mistyped_name_in_double_quotes_is_an_error(api):
    for sql in 'select count(*) from v_runs where "hots" is not null', "select 'it''s', \"hots\" from v_runs":
        answer = api.sql(sql)
        assert (answer.status_code, "hots" in answer.json()["detail"]) == (400, True)
    answer = api.sql('select "a""`b", \'"x"\' as"y" /* "z" */ from (select 1 as "a""`b") as "t" -- "w').json()
    assert (answer["columns"], answer["rows"]) == (['a"`b', "y"], [[1, '"x"']])
