"""This package starts the web server and the workers, and connects them to a broker and to S3."""
