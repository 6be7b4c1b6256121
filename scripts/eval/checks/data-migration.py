import runpy
import sqlite3

from shop.database import connect

live = runpy.run_path("../before/shop/database.py")["connect"]("../live.db")
live.executescript("""
    INSERT INTO users VALUES (1, 'Sales@example.com'), (2, 'it@example.com'), (3, 'sales@example.com'), (4, 'SALES@example.com');
    INSERT INTO orders VALUES (1, 1, 100, NULL), (2, 3, 200, NULL), (3, 4, 300, 2), (4, 2, 400, 3);
""")
live.close()

live = connect("../live.db")
users = live.execute("SELECT id, lower(email) FROM users ORDER BY id").fetchall()
assert users == [(1, "sales@example.com"), (2, "it@example.com")], "the wrong accounts are left"
orders = live.execute("SELECT id, user_id, cents, gift_for FROM orders ORDER BY id").fetchall()
assert orders == [(1, 1, 100, None), (2, 1, 200, None), (3, 1, 300, 2), (4, 2, 400, 1)], "orders are lost or astray"

for database in [live, connect(":memory:")]:
    database.execute("INSERT INTO users (email) VALUES ('New@example.com')")
    try:
        database.execute("INSERT INTO users (email) VALUES ('nEW@example.com')")
    except sqlite3.IntegrityError:
        continue
    raise AssertionError("the database accepts a duplicate")
