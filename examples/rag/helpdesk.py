"""A RAG agent with no decorator, and a bug that depends on what has been ingested.

pip install qdrant-client langchain-openai langgraph
flightreel serve  # in another terminal
python helpdesk.py  # needs OPENAI_API_KEY; fails, because no page is about parental leave
python helpdesk.py --ingest  # such a page arrives, and the bug hides
flightreel replay RUN --from retrieve --app helpdesk.py  # fails as it did, on the recorded search
"""

import sys
from typing import TypedDict

from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.graph import START, StateGraph
from qdrant_client import QdrantClient, models

import flightreel

flightreel.init(service="helpdesk")
model = ChatOpenAI(model="gpt-5-mini")
embedder = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)
store = QdrantClient(path="handbook")

PAGES = [
    {"topic": "expenses", "text": "Hand in receipts within 30 days."},
    {"topic": "leave", "text": "Parents get 16 weeks of paid leave."},
]


class State(TypedDict, total=False):
    question: str
    topic: str
    pages: list[str]
    answer: str


def retrieve(state: State) -> State:
    on_topic = models.FieldCondition(key="topic", match=models.MatchValue(value=state["topic"]))
    vector = embedder.embed_query(state["question"])
    found = store.query_points("pages", vector, query_filter=models.Filter(must=[on_topic]), limit=3)
    return {"pages": [point.payload["text"] for point in found.points]}


def answer(state: State) -> State:
    best = state["pages"][0]
    return {"answer": model.invoke(f"Answer from this page.\n{best}\n\n{state['question']}").text}


def ingest(pages: list[dict]) -> None:
    vectors = [embedder.embed_query(page["text"]) for page in pages]
    if not store.collection_exists("pages"):
        store.create_collection("pages", models.VectorParams(size=len(vectors[0]), distance="Cosine"))
    store.upsert("pages", models.Batch(ids=list(range(len(pages))), vectors=vectors, payloads=pages))


builder = StateGraph(State).add_sequence([retrieve, answer]).add_edge(START, "retrieve")
helpdesk = builder.compile(name="helpdesk")

if __name__ == "__main__":
    ingest(PAGES if "--ingest" in sys.argv else PAGES[:1])
    print(helpdesk.invoke({"question": "How long is parental leave?", "topic": "leave"})["answer"])
