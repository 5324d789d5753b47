import sys

from django.core.wsgi import get_wsgi_application

from evalsite import datadir
from evalsite.uploads import allow_many_open_files

datadir.prepare()
allow_many_open_files()
# A thread that holds the database's write lock needs Python's lock again after each statement. By default it would
# wait five milliseconds for that whenever another thread is drawing a report.
sys.setswitchinterval(0.0002)
application = get_wsgi_application()
