"""This package makes a fixed model run faster on a CPU."""
