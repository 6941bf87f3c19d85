import httpx

from flightreel.integrations.http.httpx_family import Adapter

HOOKS = Adapter(httpx).hooks()
