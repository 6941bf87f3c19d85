import datetime
import re

import bson
import pymongo
import pytest

from tests.calls.harness import Person, record
from tests.stores.differential import compare, node_of

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
ODD = {
    "_id": bson.ObjectId("65a000000000000000000001"),
    "price": bson.Decimal128("1.50"),
    "big": bson.Int64(7),
    "blob": bson.Binary(b"\xff\0", 128),
    "when": datetime.datetime(2026, 3, 1, 9),
    "pattern": bson.Regex("^a", re.I),
    "stamp": bson.Timestamp(5, 1),
    "ref": bson.DBRef("items", 1),
    "code": bson.Code("x"),
    "least": bson.MinKey(),
}


def client_of(port, is_async=False):
    kind = pymongo.AsyncMongoClient if is_async else pymongo.MongoClient
    return kind("127.0.0.1", port, directConnection=True, serverSelectionTimeoutMS=20_000)


@pytest.fixture
def shop(mongo_server):
    with client_of(mongo_server.port) as client:
        restock(client.shop)
        yield client.shop


def restock(shop):
    shop.client.drop_database("shop")
    shop.items.insert_many([{"_id": number, "name": f"item {number}"} for number in range(7)])
    shop.odd.insert_one(dict(ODD))


@BOTH
def test_a_served_program_sees_what_a_live_one_does(shop, mongo_server, dead_port, is_async):
    def program(port, see):
        client = client_of(port, is_async)
        shop, items = client.shop, client.shop.items
        see((yield client.admin.command("ping"))["ok"])
        see((yield shop.odd.find_one()))
        see((yield items.create_index("name", unique=True)))
        cursor = items.find({"_id": {"$gt": 0}}, batch_size=2).sort("_id", -1).skip(1)
        see((yield cursor.next()))
        see(cursor.alive)
        see((yield cursor.to_list()))
        see((cursor.alive, cursor.retrieved))
        yield cursor.rewind()
        see((yield cursor.next()))
        yield cursor.close()
        cursor = yield items.aggregate([{"$sort": {"name": 1}}], batchSize=3)
        see((yield cursor.to_list()))
        see((yield (yield items.list_indexes()).to_list()))
        see((yield items.count_documents({})))
        see((yield items.distinct("name")))
        see(sorted((yield shop.list_collection_names())))
        see((yield items.insert_many({"_id": key, "name": key} for key in "ab")))
        changed = yield items.update_one({"_id": 9}, {"$set": {"name": "new"}}, upsert=True)
        see((changed.matched_count, changed.upserted_id, changed.acknowledged))
        see((yield items.find_one_and_update({"_id": 1}, {"$inc": {"sold": 1}}, return_document=True)))
        done = yield items.bulk_write([pymongo.InsertOne({"_id": 20}), pymongo.DeleteOne({"_id": 2})])
        see(done.bulk_api_result)
        see((yield items.delete_many({"_id": {"$gt": 5}})).deleted_count)
        try:
            yield items.insert_one({"_id": 1})
        except pymongo.errors.DuplicateKeyError as error:
            see((error.code, error.details, str(error)))
        session = client.start_session()
        yield session.start_transaction()
        see((yield items.insert_one({"_id": 30, "name": "x"}, session=session)))
        yield session.commit_transaction()
        see(session.in_transaction)
        yield session.end_session()
        yield client.close()

    compare(program, mongo_server.port, dead_port, lambda: restock(shop), is_async=is_async)


def test_generated_keys_come_back_and_reach_the_documents(shop):
    def work(_):
        order, own = {"item": 1}, bson.ObjectId()
        key = shop.orders.insert_one(order).inserted_id
        shop.orders.insert_one({"_id": own, "after": order["_id"]})
        return [key, order["_id"], own]

    original = record(work)

    assert original.replay(offline=True).got == original.got and shop.orders.count_documents({}) == 2


@BOTH
@pytest.mark.parametrize("how", ["find", "aggregate"])
def test_a_cursor_goes_on_live_where_its_recording_ends(shop, mongo_server, is_async, how):
    def node(most):
        def program():
            client = client_of(mongo_server.port, is_async)
            items = client.shop.items
            cursor = items.find(batch_size=2) if how == "find" else (yield items.aggregate([], batchSize=2))
            found = yield cursor.to_list(most)
            yield cursor.close()
            yield client.close()
            return [each["name"] for each in found]

        return node_of(program, is_async)

    original = record(node(2))
    shop.items.update_many({}, {"$set": {"name": "today"}})
    further = original.replay(code=node(None))

    assert len(original.of_kind("data")) == 1
    assert further.got == ["item 0", "item 1", *["today"] * 5] and further.caveats("live_read")


def test_a_changed_write_is_held_and_can_be_answered(shop):
    original = record(lambda _: shop.items.delete_many({"_id": 1}).deleted_count)

    def everything(_):
        return shop.items.delete_many({}).deleted_count

    assert original.replay(code=everything).outcome.status == "paused"
    assert original.replay(code=everything, person=Person(("answer", 6))).got == 6
    copying = original.replay(code=lambda _: list(shop.items.aggregate([{"$out": "copy"}])))
    assert copying.outcome.status == "paused"
    assert shop.items.count_documents({}) == 6 and "copy" not in shop.list_collection_names()


@pytest.mark.parametrize(
    "find",
    [
        lambda shop, sort: shop.items.aggregate([{"$sort": sort}]).next(),
        lambda shop, sort: shop.items.find_one(sort=sort),
        lambda shop, sort: shop.command({"find": "items", "sort": sort})["cursor"]["firstBatch"][0],
    ],
)
def test_the_order_of_a_sorts_keys_is_part_of_the_query(shop, find):
    def first(*keys):
        return lambda _: find(shop, dict(keys))["_id"]

    original = record(first(("name", 1), ("_id", -1)))

    assert (original.got, original.replay(code=first(("_id", -1), ("name", 1))).got) == (0, 6)


def test_a_transaction_is_written_whole_or_not_at_all(shop):
    def transfer(credit):
        def work(_):
            with shop.client.start_session() as session, session.start_transaction():
                for account, amount in ((0, -5), (1, credit), (2, 1)):
                    shop.items.update_one({"_id": account}, {"$inc": {"sum": amount}}, session=session)

        return work

    def sums():
        return [each["sum"] for each in shop.items.find({"_id": {"$lt": 3}})]

    original = record(transfer(5))
    assert original.replay().outcome.status == "ok" and sums() == [-5, 5, 1]
    assert original.replay(code=transfer(4), person=Person("continue")).outcome.status == "ok"
    assert sums() == [-10, 9, 2]
    stubbed = {original.step("mongo update_one").id: 1}
    half = original.replay(code=transfer(4), person=Person("continue"), stubs=stubbed)
    assert "rolled back" in half.refusal and sums() == [-10, 9, 2]
