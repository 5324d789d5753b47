"""This package attacks a model group by group, and hardens it."""
