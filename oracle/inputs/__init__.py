"""This feature stores what gets tested: image sets, feature tables and models."""
