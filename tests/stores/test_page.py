from playwright.sync_api import expect

from tests.stores.apps import App

SOURCE = """
import flightreel
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore

flightreel.init()
texts = ["Parents get 16 weeks of paid leave.", "Hand in <b>receipts</b> within 30 days."]
sources = [{"source": "leave.md"}, {"source": "expenses.md"}]
pages = InMemoryVectorStore.from_texts(texts, DeterministicFakeEmbedding(size=16), sources, ids=["17", "3"])

@flightreel.graph
def look_up(question: str):
    return len(pages.similarity_search(question, k=2))

look_up(texts[0])
flightreel.flush(60)
"""


def test_a_search_opens_on_its_documents_and_scores(server, page, tmp_path):
    run = App(server, tmp_path, SOURCE).record()
    [search] = [
        step for step in server.get(f"/runs/{run}/steps")["items"] if step["name"].startswith("vectorstore")
    ]

    page.goto(f"{server.url}/runs/{run}/steps/{search['id']}")

    rows = page.get_by_role("region", name="Rows")
    expect(rows.get_by_role("columnheader")).to_have_text(["score", "id", "text", "metadata"])
    expect(rows.get_by_role("cell").first).to_have_text("1")
    expect(rows).to_contain_text("Hand in <b>receipts</b> within 30 days.")
