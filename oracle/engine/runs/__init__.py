"""This package makes an oracle run's pairs and checks its masks."""
