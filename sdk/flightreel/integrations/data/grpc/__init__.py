"""gRPC clients, sync and async, with every kind of stream."""
