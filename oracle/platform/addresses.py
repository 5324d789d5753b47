"""This module finds the client's IP address, for rate limits, and the site's own URL, for links."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """Return the client's IP address, or 0.0.0.0 if it cannot be parsed.

    Only the X-Forwarded-For entries that the site's own proxies added are trusted. An IPv6 address is reduced to its
    /64 network, because one client can use all of it.
    """
    hops = [*filter(None, request.META.get("HTTP_X_FORWARDED_FOR", "").split(",")), request.META.get("REMOTE_ADDR", "")]
    written = hops[max(0, len(hops) - 1 - settings.PROXIES)].strip()
    without_port = written[1:].partition("]")[0] if written.startswith("[") else written.partition(":")[0]
    for candidate in (written, without_port):
        try:
            address = ipaddress.ip_address(candidate)
        except ValueError:
            continue
        if isinstance(address, ipaddress.IPv4Address):
            return str(address)
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False).network_address)
    return "0.0.0.0"


def site_address(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
