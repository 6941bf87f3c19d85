"""Tells a webhook or a chat when something needs a person."""
