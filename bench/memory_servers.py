"""The memory servers that are compared. Each can start, write an entry, and search for the keys of ten entries."""

import json
import re
import shutil
import tempfile
import time
from pathlib import Path

import embeddings
from harness import CTXLEDGER, MODEL, Session

MODELS = {"ctxledger": "none", "with the model": MODEL}


class Ours:
    tools = ("memory_write", "memory_search")

    def __init__(self, model):
        self.policy = {"memory": {"model": model}}

    def start(self):
        return Session([CTXLEDGER, "serve"], policy=self.policy)

    def write(self, session, entry):
        return session.time("memory_write", **entry)

    def search(self, session, query):
        return re.findall(r"^m\w+ (\S+) ", self.reply(session, query), re.M)

    def reply(self, session, query):
        """The reply's matches. The newest entries that come when there is none do not count."""
        while re.search(
            "still loading|not embedded yet", reply := session.call("memory_search", query=query, limit=10)
        ):
            time.sleep(0.5)
        assert "did not load" not in reply, reply
        return "" if reply.startswith("No match") else reply


class ServerMemory:
    """Its search looks for the query as a substring, so it is given a keyword and not the whole question."""

    tools = ("create_entities", "search_nodes")

    def start(self):
        self.texts = []
        self.folder = tempfile.TemporaryDirectory()
        file = Path(self.folder.name, "memory.jsonl")
        return Session([shutil.which("mcp-server-memory")], env={"MEMORY_FILE_PATH": str(file)})

    def write(self, session, entry):
        self.texts.append(entry["text"].lower())
        entity = {"name": entry["key"], "entityType": "note", "observations": [entry["text"]]}
        return session.time("create_entities", entities=[entity])

    def search(self, session, query):
        reply = session.call("search_nodes", query=self.keyword(query))
        return [entity["name"] for entity in json.loads(reply)["entities"]][:10]

    def keyword(self, query):
        """With hindsight: the question's word, or pair of Chinese characters, that the fewest entries hold."""
        terms = re.findall(r"[a-z0-9]+", query.lower()) + re.findall(r"(?=([一-鿿]{2}))", query)
        counts = {term: sum(term in text for text in self.texts) for term in terms}
        return min(filter(counts.get, counts), key=counts.get, default=query)


class BasicMemory:
    tools = ("write_note", "search_notes")

    def __init__(self, program, *, by_words):
        self.program = program
        self.options = {"search_type": "text"} if by_words else {}  # by default its search is hybrid

    def start(self):
        """It embeds what is written whichever way it searches, so it is always given a model."""
        settings = {
            "AUTO_UPDATE": "false",
            "NO_PROMOS": "1",
            "SEMANTIC_EMBEDDING_PROVIDER": "openai",
            "SEMANTIC_EMBEDDING_API_BASE": embeddings.serve_embeddings(),
            "SEMANTIC_EMBEDDING_API_KEY": "unused",
            "SEMANTIC_EMBEDDING_MODEL": MODEL,
            "SEMANTIC_EMBEDDING_DIMENSIONS": str(embeddings.DIMENSIONS),
            "SEMANTIC_MIN_SIMILARITY": "0",  # its default cut-off suits another model, and would cost it recall
        }
        return Session([self.program, "mcp"], env={f"BASIC_MEMORY_{name}": value for name, value in settings.items()})

    def write(self, session, entry):
        title = entry["key"].replace(":", "x")
        return session.time("write_note", title=title, content=entry["text"], directory="notes")

    def search(self, session, query):
        reply = session.call("search_notes", query=query, page_size=10, **self.options)
        assert not session.last.get("isError") and not reply.startswith("# Search Failed"), reply
        return [title.replace("x", ":") for title in re.findall(r"^### (\S+)", reply, re.M)]
