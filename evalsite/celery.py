from celery import Celery

app = Celery("sightjury", include=["oracle.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
