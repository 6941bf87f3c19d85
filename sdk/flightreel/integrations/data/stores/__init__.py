"""Clients whose methods are the calls: Redis, MongoDB and vector stores."""
