"""Python's usual clients create an index and are served by it.  PGHOST names the server."""

from __future__ import annotations

import unittest
from collections import Counter
from datetime import date, timedelta
from typing import Optional

import psycopg
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

FIRST_DAY = date(2025, 1, 1)
ROWS = [
    (n, n % 97, f"shop {n % 11}" if n % 13 else None, FIRST_DAY + timedelta(n % 365))
    for n in range(40000)
]
SCANS = "SELECT pg_stat_get_xact_numscans(CAST('{}' AS regclass))"


class Psycopg(unittest.TestCase):
    def test_server_side_parameters(self) -> None:
        with psycopg.connect(autocommit=True, prepare_threshold=0) as connection:
            connection.execute("CREATE TABLE sales (id int, product int, shop text, day date)")
            with connection.cursor().copy("COPY sales FROM STDIN") as copy:
                for row in ROWS:
                    copy.write_row(row)
            connection.execute(
                "CREATE INDEX sales_ix ON sales USING gpubitmap (product, shop, day)"
            )
            connection.execute("VACUUM ANALYZE sales")

            for mode in ("force_custom_plan", "force_generic_plan"):
                connection.execute(f"SET plan_cache_mode = {mode}")
                for products, shop in [([3, 5], "shop 2"), ([96], None), ([], "shop 1")]:
                    with self.subTest(mode=mode, products=products), connection.transaction():
                        self.check(connection, products, shop)

    def check(self, connection: psycopg.Connection, products: list[int], shop: str | None) -> None:
        until = FIRST_DAY + timedelta(200)
        before = connection.execute(SCANS.format("sales_ix")).fetchall()
        count = connection.execute(
            "SELECT count(*) FROM sales WHERE product = ANY (%(products)s) "
            "AND (%(shop)s::text IS NULL OR shop = %(shop)s) AND day < %(until)s",
            {"products": products, "shop": shop, "until": until},
        ).fetchone()
        expected = sum(p in products and shop in (None, s) and d < until for _, p, s, d in ROWS)
        self.assertEqual(count, (expected,))
        if products:
            self.assertGreater(connection.execute(SCANS.format("sales_ix")).fetchall(), before)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    __table_args__ = (
        sa.Index(
            "orders_ix",
            "product",
            "shop",
            "day",
            postgresql_using="gpubitmap",
            postgresql_with={"encoding": "sliced"},
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    product: Mapped[int]
    shop: Mapped[Optional[str]]  # noqa: UP007 (SQLAlchemy evaluates it, also on Python 3.9)
    day: Mapped[date]


class SQLAlchemy(unittest.TestCase):
    def setUp(self) -> None:
        self.engine = sa.create_engine("postgresql+psycopg://")
        self.addCleanup(self.engine.dispose)
        Base.metadata.create_all(self.engine)
        self.addCleanup(Base.metadata.drop_all, self.engine)
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            names = ("id", "product", "shop", "day")
            with Session(self.engine) as session, session.begin():
                session.execute(sa.insert(Order), [dict(zip(names, row)) for row in ROWS])
            connection.execute(sa.text("VACUUM ANALYZE orders"))

    def test_model(self) -> None:
        [index] = sa.inspect(self.engine).get_indexes("orders")
        self.assertEqual(index["dialect_options"]["postgresql_using"], "gpubitmap")

        condition = Order.product.in_([3, 5]) & (Order.shop != "shop 2")
        matching = [row for row in ROWS if row[1] in (3, 5) and row[2] not in (None, "shop 2")]
        scans = sa.text(SCANS.format("orders_ix"))
        with Session(self.engine) as session:
            before = session.scalar(scans)
            orders = session.scalars(sa.select(Order).where(condition))
            self.assertCountEqual([order.id for order in orders], [row[0] for row in matching])
            between = session.scalar(scans)
            self.assertGreater(between, before)

            facets = sa.select(Order.shop, sa.func.count()).where(condition).group_by(Order.shop)
            expected = Counter(row[2] for row in matching)
            self.assertCountEqual(session.execute(facets).tuples().all(), expected.items())
            self.assertGreater(session.scalar(scans), between)


if __name__ == "__main__":
    unittest.main()
