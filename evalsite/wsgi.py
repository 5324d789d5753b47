import sys
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from evalsite.config import datadir
from evalsite.http.uploads import allow_many_open_files
from evalsite.serving.startup import loading_for_good

datadir.prepare()
allow_many_open_files()
# A thread that holds the database's write lock must take the GIL again after each statement. By default it would wait
# five milliseconds for the GIL whenever another thread is drawing a report.
sys.setswitchinterval(0.0002)
with loading_for_good():
    application = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)  # load the views at start-up, so that the first rater does not wait for them
    from evalsite.serving.spare_workers import SpareWorkers
    from oracle.platform.jobs import waiting

waiting.call_spare_worker = SpareWorkers().call
