"""These template filters word a stored message, and a job's delay, for the site."""

from django import template

from oracle.platform.jobs.delays import delay_of
from oracle.platform.rereading import in_site_words

register = template.Library()
register.filter(in_site_words)
register.filter(delay_of)
