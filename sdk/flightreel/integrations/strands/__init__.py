"""Strands Agents: agents, graphs and swarms. Their model calls are recognised on the wire."""
