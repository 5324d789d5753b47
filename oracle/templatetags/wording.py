"""This template filter words a stored message for the site."""

from django import template

from oracle.platform.rereading import in_site_words

register = template.Library()
register.filter(in_site_words)
