"""CrewAI: crews, flows and agents. Their model calls are recognised on the wire."""
