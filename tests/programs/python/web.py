"""A small WSGI application: gunicorn --workers 2 web:application"""
import json
import sqlite3
import zlib

database = sqlite3.connect(":memory:")
database.execute("create table orders (id integer, customer integer, total real)")
database.executemany("insert into orders values (?, ?, ?)",
                     ((n, n % 500, n * 0.37) for n in range(50000)))


def find_orders(customer):
    return database.execute("select * from orders where customer = ?", (customer,)).fetchall()


def format_order(order):
    return {"id": order[0], "total": f"{order[2]:.2f}"}


def render(orders):
    return zlib.compress(json.dumps(list(map(format_order, orders))).encode())


def application(environ, start_response):
    body = render(find_orders(int(environ["PATH_INFO"][1:])))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
