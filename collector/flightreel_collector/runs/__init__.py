"""Reads and finds stored runs."""
