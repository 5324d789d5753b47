"""The site and the command line that put the oracle and the studies together."""
