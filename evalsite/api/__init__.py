"""The API's routes, its schema, and its projects, members and tokens."""
