"""Ways to hurt stored data, as a disk would."""

import sqlite3
from contextlib import closing


def flip_bit(path, where=0.5):
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= 1
    path.write_bytes(data)


def zero(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))


def zero_page(database, table):
    """The first page of a table or an index, once all that was written has reached the file."""
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (size,) = connection.execute("PRAGMA page_size").fetchone()
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    zero(database, (page - 1) * size, size)


def spoil_part(clinic, condition):
    """Change one byte of the first part in the outbox that meets an SQL condition. Returns whether there was one."""
    query = f"SELECT id, data FROM parts JOIN bodies ON id = part_id WHERE {condition} ORDER BY seq LIMIT 1"
    with clinic.database.write() as connection:
        if row := connection.exec_driver_sql(query).first():
            spoilt = row.data[:-1] + bytes([row.data[-1] ^ 1])
            connection.exec_driver_sql("UPDATE bodies SET data = ? WHERE part_id = ?", (spoilt, row.id))
    return bool(row)
