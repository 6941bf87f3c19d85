import httpx

from flightreel.integrations.http.httpx_family import Adapter

install = Adapter(httpx).install
