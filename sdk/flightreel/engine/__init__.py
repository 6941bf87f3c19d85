"""Loads an application and executes one replay of it."""
