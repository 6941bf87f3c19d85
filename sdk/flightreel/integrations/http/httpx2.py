import httpx2

from flightreel.integrations.http.httpx_family import Adapter

HOOKS = Adapter(httpx2).hooks()
