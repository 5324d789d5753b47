"""This module embeds pictures and static files in reports that are saved as a single HTML file."""

import base64
from pathlib import Path

from django import template
from django.contrib.staticfiles import finders
from django.utils.safestring import SafeString, mark_safe

register = template.Library()


def data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@register.simple_tag
def inline(name: str) -> SafeString:
    """Return the text of one of the site's own static files, unescaped."""
    return mark_safe(Path(str(finders.find(name))).read_text(encoding="utf-8"))
