"""This package measures whether the oracle's defects are real, on cases whose answer is known."""
