"""This package holds what surrounds every request (errors, logs, probes, size limits), and the site-wide routes."""
