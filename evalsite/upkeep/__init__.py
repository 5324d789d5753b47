"""This package backs up, restores and upgrades a site, and checks an installation."""
