"""This package holds the workbench's jobs, which a worker runs."""
