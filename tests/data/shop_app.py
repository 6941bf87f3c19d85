"""An application that connects and looks at its tables while it is imported, through three libraries."""

import os

import django
import psycopg
import sqlalchemy
from django.conf import settings
from django.db import models, transaction
from pgvector.psycopg import register_vector
from pgvector.sqlalchemy import Vector

import flightreel

flightreel.init(service="shop_app")

PORT = os.environ["SHOP_PORT"]
URL = f"postgresql://postgres@127.0.0.1:{PORT}/postgres"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": PORT,
        "USER": "postgres",
        "NAME": "postgres",
    },
    "local": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["SHOP_FILE"]},
}
settings.configure(DATABASES=DATABASES, TIME_ZONE="Europe/Oslo")
django.setup()

vectors = psycopg.connect(URL, autocommit=True)
vectors.execute("CREATE EXTENSION IF NOT EXISTS vector")
register_vector(vectors)

engine = sqlalchemy.create_engine(URL.replace("postgresql", "postgresql+psycopg2"))
notes = sqlalchemy.Table("notes", sqlalchemy.MetaData(), sqlalchemy.Column("embedding", Vector(2)))
notes.metadata.create_all(engine)


class Item(models.Model):
    name = models.CharField(max_length=20)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label, db_table = "shop", "items"


def restock(database):
    items = Item.objects.using(database)
    with transaction.atomic(database):
        item, made = items.get_or_create(name="fig", defaults={"price": 1})
        changed = items.filter(price__gt=2).update(price=models.F("price") + 1)
    return item.pk, made, changed, [(each.name, each.price) for each in items.order_by("name").iterator()]


@flightreel.graph
def desk(near):
    with engine.begin() as connection:
        connection.execute(notes.insert(), [{"embedding": [1, 0]}, {"embedding": [0, 1]}])
        nearest = connection.scalar(notes.select().order_by(notes.c.embedding.l2_distance(near)))
    found = vectors.execute(
        "SELECT embedding FROM notes ORDER BY embedding <-> %s::vector", [near]
    ).fetchall()
    return repr([restock("default"), restock("local"), nearest, found])


if __name__ == "__main__":
    print(desk([0.0, 2.0]))
