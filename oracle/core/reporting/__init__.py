"""This package describes a report as tables and charts, apart from the format that it is written in."""
