"""Readers, measures and records that need neither Django nor torch."""
