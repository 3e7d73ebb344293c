"""Short-lived facts that one replica leaves for the others. Only the database's clock is used."""

import json

from ctxledger.tools.storage.postgres.database import Tables, database_at
from ctxledger.tools.text.jsonvalues import Json

_CREATE = (
    """CREATE TABLE ctxledger.handover(
        tenant text, kind text, key text, fact text NOT NULL, expires timestamptz NOT NULL,
        PRIMARY KEY(tenant, kind, key))""",
    "CREATE INDEX ON ctxledger.handover(tenant, kind, expires)",
)
_TABLES = Tables("handover", [_CREATE])
_OURS = "tenant = %(tenant)s AND kind = %(kind)s"
_PUT = """
    INSERT INTO ctxledger.handover
    SELECT %(tenant)s, %(kind)s, key, fact, now() + make_interval(secs => %(seconds)s)
    FROM unnest(%(keys)s::text[], %(facts)s::text[]) AS given(key, fact) ORDER BY key
    ON CONFLICT(tenant, kind, key) DO UPDATE SET fact = excluded.fact, expires = excluded.expires"""
# It skips rows that another replica is writing, so that the two cannot deadlock.
_PRUNE = f"""
    DELETE FROM ctxledger.handover WHERE {_OURS} AND key IN (
        SELECT key FROM ctxledger.handover WHERE {_OURS} AND expires <= greatest(now(), (
            SELECT expires FROM ctxledger.handover WHERE {_OURS} ORDER BY expires DESC OFFSET %(most)s LIMIT 1))
        FOR UPDATE SKIP LOCKED)"""
_PRUNE_ALL = """
    DELETE FROM ctxledger.handover WHERE (tenant, kind, key) IN (
        SELECT tenant, kind, key FROM ctxledger.handover WHERE expires <= now() FOR UPDATE SKIP LOCKED)"""
_GET = f"SELECT key, fact FROM ctxledger.handover WHERE {_OURS} AND key = ANY(%(keys)s) AND expires > now()"
_TAKE = f"DELETE FROM ctxledger.handover WHERE {_OURS} AND key = %(key)s RETURNING fact, expires > now()"


class PostgresHandover:
    def __init__(self, url: str, tenant: str, kind: str, most: int) -> None:
        self._url = url
        self._tenant = tenant
        self._whose = {"tenant": tenant, "kind": kind}
        self._most = most

    def put(self, facts: dict[str, Json], seconds: float) -> None:
        given = {"keys": list(facts), "facts": [json.dumps(fact) for fact in facts.values()], "seconds": seconds}
        with database_at(self._url).connection(_TABLES, self._tenant) as db:
            db.execute(_PRUNE, self._whose | {"most": self._most})
            db.execute(_PUT, self._whose | given)

    def get(self, keys: list[str]) -> dict[str, Json]:
        with database_at(self._url).connection(_TABLES, self._tenant) as db:
            return {key: json.loads(fact) for key, fact in db.execute(_GET, self._whose | {"keys": keys})}

    def take(self, key: str) -> Json | None:
        with database_at(self._url).connection(_TABLES, self._tenant) as db:
            fact, is_fresh = db.execute(_TAKE, self._whose | {"key": key}).fetchone() or ("", False)
        return json.loads(fact) if is_fresh else None


def delete_expired_facts(url: str) -> None:
    """Of every tenant."""
    with database_at(url).connection(_TABLES) as db:
        db.execute(_PRUNE_ALL)
