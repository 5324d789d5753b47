"""This package scores attacks by SARS and reports on them. The attacks themselves are in the engine."""
