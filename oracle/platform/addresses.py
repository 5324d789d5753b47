"""Where a request comes from, for limits on rates."""

import ipaddress

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """Only the entries that our own proxies added to X-Forwarded-For are believed. An IPv6 network counts as one."""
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
