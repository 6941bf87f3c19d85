"""What all agent frameworks share: a loop of model calls and tool calls over one conversation.

A run is a graph step, each agent's time in charge is a node, and so is each guardrail.
A framework's integration finds the hooks, and translates its messages. See docs/integrations.md.
"""
