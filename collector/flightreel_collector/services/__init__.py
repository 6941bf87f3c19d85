"""What the API, the pages and the commands do. Nothing here knows about HTTP."""
