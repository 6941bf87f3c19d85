"""The parts of `services.ingest`: checking spans, adding them up and writing them."""
