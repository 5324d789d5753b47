"""This package holds what every feature uses: project scope, access rules, jobs, storage and the audit log."""
