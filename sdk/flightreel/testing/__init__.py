"""Turns a replay into a pytest test, and runs such tests. Every pytest run imports this: keep it empty."""
