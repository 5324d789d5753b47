"""This package holds what every feature stands on: project scope, access rules, jobs, storage and the audit log."""
