"""This package holds what every resource of the API shares."""
