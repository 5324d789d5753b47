"""This package plans an oracle run, defines its records and folder, and summarises its results."""
