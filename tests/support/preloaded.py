"""The server that forks the tests' processes imports this module, and with it the large libraries."""

from importlib import import_module

from evalsite.serving.startup import loading_for_good

# None of these reads Django's settings, so each process starts Django for its own site.
MODULES = """pytest boto3 celery.app.base django.contrib.auth.hashers django.db.migrations django.test psycopg
    evalsite.cli.output oracle.engine.models.loading oracle.engine.runs.runner oracle.engine.trees.training
    studies.analysis.figures studies.analysis.report studies.design.planning"""

with loading_for_good():
    for name in MODULES.split():
        import_module(name)
