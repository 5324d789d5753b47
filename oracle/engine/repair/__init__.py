"""This package fine-tunes a copy of a model so that its evidence stays put, and audits the result."""
