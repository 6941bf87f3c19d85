"""A command starts as fast as it imports, so each loads only what it needs."""

import click

from flightreel.cli import main
from tests.support.processes import python

LOADED = """
import sys
from flightreel.cli import main

for command in sys.argv[1:]:
    main([*command.split(), "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
READING = ("runs", "show", "graphs", "batches", "suites", "failures", "costs", "prices", "alerts", "feedback")


def loaded_by(*commands):
    return set(python("-c", LOADED, *commands, check=True).stderr.split())


def test_the_list_of_commands_loads_none_of_their_libraries():
    assert loaded_by("").isdisjoint({"pydantic", "urllib3", "fastapi", "sqlalchemy", "flightreel.values"})


def test_commands_that_read_load_neither_the_engine_nor_the_server():
    loaded = loaded_by(*READING)

    assert {"flightreel.cli.runs", "flightreel.cli.batches"} <= loaded
    heavy = {"flightreel.engine", "flightreel.integrations", "google.protobuf", "flightreel_collector"}
    assert loaded.isdisjoint(heavy)


def test_reading_a_run_loads_no_masking_rules():
    assert loaded_by("runs", "show").isdisjoint({"flightreel.values.masking", "flightreel.schema.replays"})


def test_every_listed_command_is_there():
    context = click.Context(main)

    for name in main.list_commands(context):
        command = main.get_command(context, name)
        assert command.name == name and "install flightreel" not in command.help
