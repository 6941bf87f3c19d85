"""Several steps to move between, one with a hot loop. Run as a script, it records one parcel."""

import flightreel

flightreel.init(service="shipping")


@flightreel.tool
def book(grams):
    return f"label for {grams} g"


@flightreel.node
def weigh(screws):
    grams = 0
    for _ in range(screws):
        grams += 2
    return grams


@flightreel.node
def send(screws):
    grams = weigh(screws)
    label = book(grams)
    return label.upper()


@flightreel.graph
def shipping(screws):
    return send(screws)


if __name__ == "__main__":
    shipping(15_000)
