"""Measurements, each with its baseline in the same run. None of them is a test."""
