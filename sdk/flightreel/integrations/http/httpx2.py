import httpx2

from flightreel.integrations.http.httpx_family import Adapter

install = Adapter(httpx2).install
