"""This package drafts, runs and pays a study on Prolific through its API, and checks its links."""
