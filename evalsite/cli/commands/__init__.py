"""This package has one module for each command. Only `evalsite.cli` imports them, by name and on demand."""
