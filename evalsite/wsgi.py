from django.core.wsgi import get_wsgi_application

from evalsite import datadir
from evalsite.uploads import allow_many_open_files

datadir.prepare()
allow_many_open_files()
application = get_wsgi_application()
