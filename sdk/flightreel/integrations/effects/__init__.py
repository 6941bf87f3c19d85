"""The guard: in a replay, SQL writes, subprocesses and mail from node code are held."""
