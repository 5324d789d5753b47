import gc
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from evalsite.config import datadir
from evalsite.http.uploads import allow_many_open_files
from evalsite.serving.startup import loading_for_good

datadir.prepare()
allow_many_open_files()
gc.set_threshold(20_000)  # a request makes thousands of objects, and nearly all are freed without the collector
with loading_for_good():
    application = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)  # load the views at start-up, so that the first rater does not wait for them
    from evalsite.serving.spare_workers import SpareWorkers
    from oracle.platform.jobs import waiting

waiting.call_spare_worker = SpareWorkers().call
