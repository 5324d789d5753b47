"""This module embeds pictures and static files in reports that are saved as a single HTML file."""

from pathlib import Path

from django import template
from django.contrib.staticfiles import finders
from django.utils.safestring import SafeString, mark_safe

register = template.Library()


@register.simple_tag
def inline(name: str) -> SafeString:
    """Return the text of one of the site's own static files, unescaped."""
    return mark_safe(Path(str(finders.find(name))).read_text(encoding="utf-8"))
