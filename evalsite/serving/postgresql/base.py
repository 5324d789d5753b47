"""This module adapts Django's PostgreSQL backend to machines that fall silent, and to connection poolers."""

from typing import Any

from django.db.backends.postgresql import base

# Each of libpq's options for noticing a silent server has a twin, with which the server notices a silent client.
SERVER_SETTINGS = {
    "keepalives_idle": "tcp_keepalives_idle",
    "keepalives_interval": "tcp_keepalives_interval",
    "keepalives_count": "tcp_keepalives_count",
    "tcp_user_timeout": "tcp_user_timeout",
}


class DatabaseWrapper(base.DatabaseWrapper):
    is_pooled = False  # whether a pooler stands in between, so that nothing may outlast a transaction

    def init_connection_state(self) -> None:
        """Find out whether there is a pooler, and otherwise have the server give up on this machine if it falls silent.

        By default the server would keep a silent machine's transaction open for two hours, with all its locks.
        """
        super().init_connection_state()
        options = self.settings_dict["OPTIONS"]
        settings = {name: int(options[option]) for option, name in SERVER_SETTINGS.items()}
        with self.wrap_database_errors:
            # A pooler makes up the process id that it greets a client with.
            [process] = self.connection.execute("SELECT pg_backend_pid()").fetchone()
            self.is_pooled = process != self.connection.info.backend_pid
            if not self.is_pooled:
                self.connection.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))

    def chunked_cursor(self) -> Any:
        """Return a cursor for streaming rows. A pooler would lose one that lives on the server between transactions."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        return self.cursor() if self.is_pooled and not self.in_atomic_block else super().chunked_cursor()
