"""This package queues long work as jobs, and lets workers lease their chunks."""
