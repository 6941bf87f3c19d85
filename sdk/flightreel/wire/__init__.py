"""Reads a response's bytes: as fields that can be masked and kept, and as a model's message and tokens.

It needs no call and no step, so the thread that delivers the spool can do that work too.
"""
