"""This package manages accounts, projects, members and tokens, and checks access on every request."""
