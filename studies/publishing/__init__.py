"""From tables of answers to reports and files. It needs no database, so commands use it too."""
