"""The data that the SDK, the collector and their clients exchange, and pure functions over it."""
