"""Scoring attacks by SARS, and reporting on them. The attacks themselves are in the engine."""
