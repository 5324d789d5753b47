from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_migrate


class SiteConfig(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        from evalsite.celery import app
        from evalsite.teams import accounts  # noqa: F401  # importing it connects the sign-in signals

        app.set_default()  # without this, only this thread would know Celery's current app
        pre_migrate.connect(_before_migrating, self)


def _before_migrating(**signal: Any) -> None:
    from evalsite.upkeep.upgrades import before_migrating

    before_migrating(**signal)
