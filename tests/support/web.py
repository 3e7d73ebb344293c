"""Plain HTTP requests."""

import ssl

import httpx2

# `httpx2.get` and its like make a client each time, which takes longer than most requests here.
# Like them, this one opens a connection for each request, however many are open.
WEB = httpx2.Client(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0))


def async_client(**options):
    """It trusts no certificate, since they are slow to load and no server here has one."""
    return httpx2.AsyncClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), **options)
