"""The API's studies, pair sets and rating sets."""
