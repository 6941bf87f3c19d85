"""Google's Agent Development Kit. Each `Runner.run_async` is a graph, and each agent in it a node."""

INTEGRATION = "google_adk"
