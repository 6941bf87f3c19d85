"""OTLP ingest, storage, search, the replay queue, access control and the JSON API."""
