"""Servers and workers: a run that starts while one serves a request or a job learns who called."""
