"""This package holds one-pixel attacks: decision trees, the evolutionary and exact searches, and their rates."""
