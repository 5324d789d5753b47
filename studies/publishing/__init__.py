"""This package turns tables of answers into reports and files. It needs no database, so commands use it too."""
