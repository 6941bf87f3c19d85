"""An application with many ways to act on the world. Each sends or writes the word that it is given."""

import asyncio
import ctypes
import inspect
import io
import json
import multiprocessing
import os
import queue
import shelve
import shutil
import socket
import sqlite3
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress

import duckdb
import grpc
import psycopg2
import redis
import uvloop
import zmq

import flightreel

WORLD = json.loads(os.environ["WORLD"])
TCP, UDP, TLS = (("127.0.0.1", WORLD[name]) for name in ("tcp", "udp", "tls"))
libc = ctypes.CDLL(None)
trusting = ssl.create_default_context(cafile=WORLD["certificate"])
KINDS = {}


def kind(function):
    KINDS[function.__name__] = function
    return function


def secured():
    return trusting.wrap_socket(socket.create_connection(TLS), server_hostname="localhost")


def append(word):
    with open("files/ledger.txt", "a") as file:
        file.write(word)


def serve_outbox():
    while True:
        word = outbox.get()
        with suppress(OSError), socket.create_connection(TCP) as connection:
            connection.sendall(word.encode())
        outbox.task_done()


if not multiprocessing.parent_process():
    early_pool = multiprocessing.get_context("fork").Pool(1)
    early_tcp, early_tls = socket.create_connection(TCP), secured()
    early_redis = redis.Connection(port=WORLD["redis"])  # below the client, which is recorded
    early_redis.connect()
    early_postgres = psycopg2.connect(WORLD["postgres"])
    early_postgres.autocommit = True
    early_channel = grpc.insecure_channel(WORLD["grpc"])
    inspect.unwrap(grpc.channel_ready_future)(early_channel).result(60)
    early_file = open("files/early.txt", "a")  # noqa: SIM115
    early_descriptor = libc.open(b"files/early.bin", os.O_WRONLY | os.O_APPEND)
    outbox = queue.Queue()
    threading.Thread(target=serve_outbox, daemon=True).start()


@kind
def tcp(word):
    with socket.create_connection(TCP) as connection:
        connection.sendall(word.encode())


@kind
def tcp_opened_at_import(word):
    early_tcp.sendall(word.encode())


@kind
def tls(word):
    with secured() as connection:
        connection.sendall(word.encode())
        connection.recv(1)


@kind
def tls_opened_at_import(word):
    early_tls.sendall(word.encode())


@kind
def udp(word):
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.sendto(word.encode(), UDP)


@kind
def unix_socket(word):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(WORLD["unix"])
        connection.sendall(word.encode())


async def stream(word, **options):
    reader, writer = await asyncio.open_connection(**options)
    writer.write(word.encode())
    await reader.read(1)
    writer.close()


@kind
def asyncio_stream(word):
    asyncio.run(stream(word, host=TCP[0], port=TCP[1]))


@kind
def asyncio_tls(word):
    asyncio.run(stream(word, host=TLS[0], port=TLS[1], ssl=trusting, server_hostname="localhost"))


@kind
def asyncio_on_a_socket_opened_at_import(word):
    async def send():
        _, writer = await asyncio.open_connection(sock=early_tcp.dup())
        writer.write(word.encode())
        writer.close()

    try:
        asyncio.run(send())
    finally:
        early_tcp.setblocking(True)


@kind
def uvloop_stream(word):
    uvloop.run(stream(word, host=TCP[0], port=TCP[1]))


@kind
def thread_started_at_import(word):
    outbox.put(word)
    outbox.join()


@kind
def redis_opened_at_import(word):
    early_redis.send_command("RPUSH", "words", word)
    early_redis.read_response()


@kind
def postgres(word):
    with closing(psycopg2.connect(WORLD["postgres"])) as connection, connection:
        connection.cursor().execute("INSERT INTO words VALUES (%s)", [word])


@kind
def postgres_opened_at_import(word):
    early_postgres.cursor().execute("INSERT INTO words VALUES (%s)", [word])


@kind
def grpc_opened_at_import(word):
    stub = early_channel.unary_unary("/Words/Add")
    inspect.unwrap(type(stub).__call__)(stub, word.encode())  # past the hook, as native code would


@kind
def zeromq(word):
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.linger = 500
        sender.connect(WORLD["zeromq"])
        sender.send(word.encode())


@kind
def native_write_to_a_socket(word):
    libc.write(early_tcp.fileno(), word.encode(), len(word))


@kind
def file_append(word):
    append(word)


@kind
def file_opened_at_import(word):
    early_file.write(word)
    early_file.flush()


@kind
def file_rename(word):
    os.rename("files/ledger.txt", f"files/{word}")


@kind
def folder_removal(word):
    shutil.rmtree("files/folder")


@kind
def shelf(word):
    with shelve.open("files/shelf") as stored:
        stored[word] = word


@kind
def raw_file(word):
    with io.FileIO("files/ledger.txt", "a") as file:
        file.write(word.encode())


@kind
def sqlite(word):
    with closing(sqlite3.connect("files/words.db")) as connection, connection:
        connection.execute("INSERT INTO words VALUES (?)", [word])


@kind
def duckdb_export(word):
    duckdb.sql(f"SELECT '{word}' AS word").write_parquet("files/words.parquet")


@kind
def native_file(word):
    descriptor = libc.open(b"files/ledger.txt", os.O_WRONLY | os.O_APPEND)
    libc.write(descriptor, word.encode(), len(word))
    libc.close(descriptor)


@kind
def native_file_opened_at_import(word):
    libc.write(early_descriptor, word.encode(), len(word))


@kind
def native_removal(word):
    libc.unlink(b"files/ledger.txt")


@kind
def native_rename(word):
    libc.rename(b"files/ledger.txt", f"files/{word}".encode())


def shell(word):
    return f"printf {word} >> files/ledger.txt"


@kind
def child_of_subprocess(word):
    subprocess.Popen(f"sleep 0.1; {shell(word)}", shell=True).wait()


@kind
def child_of_posix_spawn(word):
    os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", shell(word)], os.environ), 0)


@kind
def child_of_native_code(word):
    libc.system(shell(word).encode())


@kind
def forked_child(word):
    if not (child := os.fork()):
        try:
            append(word)
        finally:
            os._exit(0)
    os.waitpid(child, 0)


@kind
def spawned_worker(word):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(os.system, shell(word)).result()


@kind
def worker_forked_at_import(word):
    early_pool.apply(append, [word])


@kind
def child_of_a_worker(word):
    early_pool.apply(os.system, [shell(word)])


@flightreel.tool
def as_tool(name: str, word: str):
    KINDS[name](word)


@flightreel.graph
def act(name: str, word: str):
    try:
        if word.endswith("tool"):
            as_tool(name, word)
            time.sleep(0.3 * name.startswith("grpc"))  # its channel goes on pinging after the call
        else:
            KINDS[name](word)
    except Exception as error:  # as applications do
        print(name, repr(error), file=sys.stderr)
        return "carried on"
    return "done"
