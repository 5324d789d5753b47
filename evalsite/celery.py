from celery import Celery

app = Celery("sightjury", include=["oracle.platform.jobs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
