"""This package has the benchmarks. Each measures its baseline in the same run, and none of them is a test."""
