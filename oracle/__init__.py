"""The decision oracle: data sets, models under test, runs and their pairs."""
