"""This package analyses finished runs: it diagnoses one, compares several, and reports on a repair."""
