"""This package reads the site's configuration: its variables, its data directory and the backends that they choose."""
