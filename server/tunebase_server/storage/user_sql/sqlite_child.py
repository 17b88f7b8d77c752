"""Runs one user query on SQLite, as a process of its own: a request on stdin, the answer on stdout.

SQLite cannot interrupt a single slow function call, and its memory limit covers a whole process. Here either
costs the server nothing. This imports the standard library alone, to start in milliseconds.
"""

import json
import re
import signal
import sqlite3
import sys

_MEMORY_BYTES = 128 * 2**20
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer", "readfile", "writefile", "edit"}
_TABLE_FUNCTIONS = ("json_each", "json_tree")
# Text, names and comments, as SQLite's tokenizer reads them. The group is a name in double quotes.
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|\Z)|"((?:[^"]|"")*)\"""", re.DOTALL)


def _guard(connection: sqlite3.Connection, readable: set[str]) -> None:
    for function in _TABLE_FUNCTIONS:
        # The first use of one declares it, which the authorizer would see as a write.
        connection.execute(f"SELECT * FROM {function}('[]')")
    real = {name.lower() for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    real |= {"dbstat", "bytecode", "tables_used"}

    def authorize(action: int, table: str | None, detail: str | None, *_: str | None) -> int:
        # By the table that is read, never by the view it is read through: a CTE can take a view's name.
        if action == sqlite3.SQLITE_READ:
            name = (table or "").lower()
            # Counting the rows of a CTE is reported as a read of no column.
            is_cte = not detail and name not in real and not name.startswith(("sqlite_", "pragma_"))
            allowed = name in readable or name in _TABLE_FUNCTIONS or is_cte
        elif action == sqlite3.SQLITE_FUNCTION:
            allowed = (detail or "").lower() not in _UNSAFE_FUNCTIONS
        else:
            allowed = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    connection.set_authorizer(authorize)


def _check_names(connection: sqlite3.Connection, sql: str) -> None:
    """SQLite takes an unknown name in double quotes for text. In backticks, it is an error as on Postgres.

    Python can switch that off only from 3.12 on. The query runs unchanged, since its text names columns.
    """

    def in_backticks(found: re.Match[str]) -> str:
        name = found[1]
        return found[0] if name is None else " `" + name.replace('""', '"').replace("`", "``") + "` "

    if (strict := _QUOTED.sub(in_backticks, sql)) == sql:
        return
    try:
        connection.execute(f"EXPLAIN {strict}").close()
    except sqlite3.OperationalError as error:
        # Any other fault is the query's own, and running it reports that.
        if str(error).startswith("no such column"):
            raise sqlite3.OperationalError(f"{error}. Text goes in single quotes.") from None


def _answer(uri: str, sql: str, readable: list[str], rows: int, size: int) -> str:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="backslashreplace")
    connection.execute("PRAGMA query_only = ON")
    connection.execute(f"PRAGMA hard_heap_limit = {_MEMORY_BYTES + 4 * size}")
    _guard(connection, set(readable))
    _check_names(connection, sql)
    cursor = connection.execute(sql)
    encode = json.JSONEncoder(default=bytes.hex, separators=(",", ":")).encode
    kept: list[str] = []
    truncated = False
    for row in cursor:
        text = encode(row)
        size -= len(text)
        if truncated := len(kept) == rows or size < 0:
            break
        kept.append(text)
    columns = encode([column[0] for column in cursor.description])
    return f'{{"columns":{columns},"rows":[{",".join(kept)}],"truncated":{encode(truncated)}}}'


def main() -> None:
    request = json.load(sys.stdin)
    # The alarm ends this process wherever it is, even if the server has died meanwhile.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, request.pop("timeout_s"))
    try:
        answer = _answer(**request)
    except sqlite3.Error as error:
        answer = json.dumps({"error": str(error)[:1000]})
    except MemoryError:
        answer = json.dumps({"error": "the query passed its memory limit"})
    sys.stdout.write(answer)


if __name__ == "__main__":
    main()
