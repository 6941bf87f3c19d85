from tests.support.processes import python

LATE_IMPORTS = """
import logging
logging.basicConfig()
from flightreel.bootstrap import prepare_replay_process
prepare_replay_process()

import aiohttp, asyncpg, http.client, httpx, httpx2, psycopg, requests, smtplib, sqlite3, urllib.request
from langchain_core.language_models import BaseChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool

for seam in (
    aiohttp.ClientSession._request, asyncpg.Connection.fetch, http.client.HTTPConnection.putrequest,
    httpx.Client._send_single_request, httpx2.Client._send_single_request, psycopg.Cursor.execute,
    requests.adapters.HTTPAdapter.send, smtplib.SMTP.sendmail, sqlite3.connect,
    urllib.request.AbstractHTTPHandler.do_open, BaseChatModel.stream, BaseRetriever.invoke, BaseTool.run,
):
    assert hasattr(seam, "_flightreel_wraps"), seam
"""


def test_libraries_that_are_imported_later_are_hooked_without_a_warning():
    assert python("-c", LATE_IMPORTS, check=True).stderr == ""
