"""This package describes a report as tables and charts, independently of the format that it is written in."""
