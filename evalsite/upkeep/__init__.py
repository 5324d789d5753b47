"""Backups, restoring, upgrades, and checking an installation."""
