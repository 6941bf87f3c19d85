"""Calls to databases, caches and other stores."""
