from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_migrate


class SiteConfig(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        from evalsite.celery import app
        from evalsite.teams import accounts  # noqa: F401  # it listens for sign-ins

        app.set_default()  # Celery's current app is otherwise known to this thread alone
        pre_migrate.connect(_before_migrating, self)


def _before_migrating(**signal: Any) -> None:
    from evalsite.upkeep.upgrades import before_migrating

    before_migrating(**signal)
