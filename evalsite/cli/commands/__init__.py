"""This package has one module for each command. Nothing imports them, except the command line by name."""
