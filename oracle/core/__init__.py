"""This package holds the readers, measures and records that need neither Django nor torch."""
