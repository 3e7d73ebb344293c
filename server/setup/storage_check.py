"""Doctor's checks of where spills, memory and the ledger are kept."""

import os
from importlib.util import find_spec

from ctxledger.policies.errors import LedgerError, NewerFormatError
from ctxledger.server.setup.copying import reach_database
from ctxledger.server.setup.diagnosis import Diagnosis
from ctxledger.server.setup.uncopied import uncopied_kinds
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.store import memory_of
from ctxledger.tools.storage.ledgers import ledger_tenants
from ctxledger.tools.text.wording import plural

_TEST_WRITE_BYTES = 65536  # more than a full disk can tuck into a file's own record
_GROUP_AND_OTHERS = 0o077
_UPGRADE = "Upgrade ctxledger on this machine."
_FOLDER_FIX = "Free some space, correct the folder's owner and permissions, or set CTXLEDGER_HOME to another folder."
_DATABASE_FIX = (
    "Check that PostgreSQL is running and can be reached from here, and the host, user, password and database in "
    "storage.url. The user must own the database, or its schema ctxledger."
)


class StorageCheck:
    def __init__(self, caller: Caller) -> None:
        self.diagnoses: list[Diagnosis] = []
        self._caller = caller
        self._url = caller.policy.storage.url

    def run(self) -> list[str]:
        """Gives a line for each part that works."""
        if not self._url:
            lines = [self._check_spills(), self._check_memory()]
        elif database := self._check_database():
            lines = [database, self._check_spills(), self._check_memory()]
            if not self.diagnoses:
                self._check_copied()
        else:
            lines = []
        return [line for line in lines if line]

    def _check_database(self) -> str | None:
        if not (find_spec("psycopg") and find_spec("psycopg_pool")):
            fix = 'Install ctxledger with its postgres extra, as in pip install ".[postgres]".'
            self.diagnoses.append(Diagnosis("storage.url is set, but psycopg is not installed.", fix))
            return None
        try:
            name = reach_database(self._url)
            ledger_tenants(self._url, self._caller.home)  # which checks the ledger's tables
        except LedgerError as error:
            self._fault("The database cannot be used", error, _DATABASE_FIX)
            return None
        return f"Database: {name}, ok. The counts below are the owner's alone."

    def _check_spills(self) -> str | None:
        try:
            store = self._caller.store
            with store.draft() as draft:
                draft.write_bytes(bytes(_TEST_WRITE_BYTES))
            usage = store.usage()
            if os.name != "nt" and store.root.stat().st_mode & _GROUP_AND_OTHERS:
                self.diagnoses.append(Diagnosis("Other users can open the store.", f"Run chmod 700 '{store.root}'."))
        except (OSError, LedgerError) as error:
            fix = _DATABASE_FIX if self._url and isinstance(error, LedgerError) else _FOLDER_FIX
            self._fault("The store cannot be written, so large results are cut", error, fix)
            return None
        place, most = "the database" if self._url else store.root, self._caller.policy.spill.max_store.human()
        return f"Store: {place}, {plural(usage.spills, 'spill')}, {usage.bytes / 1e6:,.1f} MB of {most}"

    def _check_memory(self) -> str | None:
        try:
            return f"Memory: {memory_of(self._caller).check():,} entries"
        except LedgerError as error:
            local_fix = f"Move {self._caller.home / 'memory.db'} away, then import an export."
            self._fault("Memory cannot be used", error, _DATABASE_FIX if self._url else local_fix)
            return None

    def _check_copied(self) -> None:
        home = self._caller.home
        try:
            kinds = uncopied_kinds(self._url, home)
        except (OSError, LedgerError) as error:
            what = f"The data in {home} cannot be compared with the database: {error}"
            self.diagnoses.append(Diagnosis(what, "Run ctxledger storage copy, to copy the rest.", is_fault=False))
            return
        if kinds:
            what = f"{home} has data that the database lacks, and that is therefore not in use: {', '.join(kinds)}."
            self.diagnoses.append(Diagnosis(what, "Run ctxledger storage copy.", is_fault=False))

    def _fault(self, what: str, error: Exception, fix: str) -> None:
        self.diagnoses.append(Diagnosis(f"{what}: {error}", _UPGRADE if isinstance(error, NewerFormatError) else fix))
