"""The attack workbench on the site: starting its jobs, and reading what they stored."""
