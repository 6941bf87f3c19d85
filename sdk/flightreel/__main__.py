from flightreel.cli import main

main(prog_name="flightreel")
