"""The protocol of Eino Dev, as a translation over the graph and replay services."""
