from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        from evalsite.celery import app

        app.set_default()  # Celery's current app is otherwise known to this thread alone
