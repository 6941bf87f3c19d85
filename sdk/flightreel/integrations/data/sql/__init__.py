"""SQL. One layer records and serves statements, and a `Driver` tells it how one library differs."""
