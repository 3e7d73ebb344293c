"""What a write, a replacement or an import does to the entries that are there."""

from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.project import GLOBAL
from ctxledger.tools.memory.editor import Editor, content_digest
from ctxledger.tools.memory.entry import Entry, is_entry_id
from ctxledger.tools.memory.history import current_value, entry_of, history_of, versions_of
from ctxledger.tools.memory.results import WriteOutcome
from ctxledger.tools.memory.storage.interface import Identity, Stored, Transaction
from ctxledger.tools.memory.team import is_by, refuse_change


def _standing(db: Transaction, entry: Entry) -> Entry | None:
    """The entry that a write could repeat.

    In a thread only the last counts, and only if it is the same author's: people do say the same thing twice.
    """
    if entry.key:
        return current_value(db, entry.scope, entry.key)
    if entry.thread:
        last = entry_of(db.last_in_thread(entry.scope, entry.thread))
        return last if last and is_by(last, entry.author) else None
    return entry_of(db.with_digest(entry.scope, content_digest(entry)))


def write_entry(editor: Editor, entry: Entry, always: bool | None, named: Entry | None = None) -> WriteOutcome:
    """`named` is the entry that the caller asked to replace, which alone may be a teammate's."""
    standing = _standing(editor.db, entry)
    if standing and standing.content == entry.content:
        if always in (None, standing.always):
            return WriteOutcome(entry=standing, changed=False)
        if standing != named or is_by(standing, entry.author):
            refuse_change(standing, entry.author)
            return WriteOutcome(entry=editor.rewrite(replace(standing, always=always)), changed=True)
    replaced = standing if entry.key else None
    _refuse_taking_key(replaced, entry.author, named)
    if always is None:
        always = bool(replaced and replaced.always)
    return WriteOutcome(entry=editor.insert(replace(entry, always=always)), changed=True, replaced=replaced)


def replaceable(db: Transaction, id_or_key: str, scope: str, project: str) -> Entry:
    old = versions_of(db, id_or_key, [scope, project, GLOBAL]).entry
    if old.scope == GLOBAL and scope != GLOBAL:
        raise LedgerError(
            f'{old.id} is global. To replace it for every project, add scope="global". Nothing was saved.'
        )
    if old.scope not in (scope, project):
        raise LedgerError(f"{old.id} belongs to another project, and can be replaced only there. Nothing was saved.")
    return old


def replace_entry(editor: Editor, entry: Entry, old: Entry, always: bool | None) -> WriteOutcome:
    """Supersede `old`. The text may repeat a saved entry or be its id, and that entry then takes over."""
    saved = _saved_already(editor.db, entry, old)
    if not old.current:
        return _replaced_before(editor.db, saved, old)
    if saved and saved.id == old.id:
        if is_by(old, entry.author) or always in (None, old.always):
            return write_entry(editor, saved, always)
        # Whoever makes a rule of a teammate's words, or ends one, does so in their own name.
        entry, saved = replace(old, id=entry.id, written=entry.written, author=entry.author), None
    if always is None and old.always:
        always = True
    if saved:
        new = replace(saved, key=saved.key or entry.key or old.key, always=saved.always if always is None else always)
        if not is_by(saved, entry.author):
            refuse_change(old, entry.author)  # or the history would not show who did it
        if new != saved:
            refuse_change(saved, entry.author)
            _refuse_taking_key(current_value(editor.db, new.scope, new.key), entry.author, old)
            editor.rewrite(new)
    else:
        new = write_entry(editor, replace(entry, key=entry.key or old.key), always, old).entry
        if new.id == old.id:  # with its key, it only repeats the old entry
            return WriteOutcome(entry=new, changed=new != old)
        if new.thread and new.thread == old.thread and new.id == entry.id:
            editor.take_place(new.id, old.id)
    editor.mark_replaced(old.id, new.id)
    return WriteOutcome(entry=new, changed=True, replaced=old)


def _refuse_taking_key(value: Entry | None, author: str, named: Entry | None) -> None:
    """Storing an entry supersedes its key's value, which may be a teammate's only if the caller named it."""
    if value and value != named:
        refuse_change(value, author)


def _saved_already(db: Transaction, entry: Entry, old: Entry) -> Entry | None:
    """The current entry that the text names by its id, or that the write repeats, with or without the old key."""
    if is_entry_id(entry.text.strip()):
        named = entry_of(db.with_id(entry.text.strip()))
        if not named or named.scope != entry.scope or not named.current:
            raise LedgerError(f"text is an id, but {entry.text.strip()} is no current memory in this scope.")
        return named
    for form in (entry, replace(entry, key=entry.key or old.key)):
        standing = _standing(db, form)
        if standing and standing.content == form.content:
            return standing
    return None


def _replaced_before(db: Transaction, saved: Entry | None, old: Entry) -> WriteOutcome:
    """A call that is made twice changes nothing. Any other would hide a value that its caller has not seen."""
    current = next((other for other in history_of(db, old) if other.current), None)
    if saved and saved == current:
        return WriteOutcome(entry=saved, changed=False)
    advice = f"Read {current.id}, and replace that" if current else "Leave out replaces"
    raise LedgerError(f"{old.id} is superseded already. {advice}. Nothing was saved.")


def restore_entries(editor: Editor, entries: Sequence[Entry]) -> int:
    """`restore_entry` for each. Those that meet no other go in together, which spares a database's round trips."""
    added = 0
    marked = zip(entries, _meet_others(editor.db, entries), strict=True)
    for meets_another, pairs in groupby(marked, key=lambda pair: pair[1]):
        run = [entry for entry, _ in pairs]
        if meets_another:
            added += sum(restore_entry(editor, entry) for entry in run)
        else:
            editor.append([Stored(row, row, entry) for row, entry in enumerate(run, editor.last_row + 1)])
            added += len(run)
    return added


def _meet_others(db: Transaction, entries: Sequence[Entry]) -> list[bool]:
    """For each, whether a stored entry or an earlier one of these has its id, or its key or else its content."""
    identities = [Identity(entry.id, entry.scope, entry.key, content_digest(entry)) for entry in entries]
    seen: set[object] = set()
    meetings = []
    for each, is_taken in zip(identities, db.are_taken(identities), strict=True):
        names = {each.id, (each.scope, each.key or each.digest)}
        meetings.append(is_taken or not seen.isdisjoint(names))
        seen |= names
    return meetings


def restore_entry(
    editor: Editor, entry: Entry, place: int | None = None, row: int | None = None, *, keeps_repeats: bool = False
) -> bool:
    """Add one imported entry; false if it is here already. With `keeps_repeats`, only its id can say that it is."""
    same_id = entry_of(editor.db.with_id(entry.id))
    # An entry that replaces another may have gained its key since the last import.
    if same_id and replace(same_id, key=same_id.key or entry.key).content == entry.content:
        return _catch_up(editor, same_id, entry)
    # An earlier value or a turn of a thread may well equal another entry, so only its id can tell that it is here.
    is_turn = entry.thread and not entry.key
    standing = _standing(editor.db, entry) if entry.current and not is_turn else None
    if standing and standing.content == entry.content:
        if keeps_repeats:
            _add_repeat(editor, entry, standing, place, row)
        return keeps_repeats
    if standing and standing.written > entry.written:
        entry = replace(entry, current=False)
    editor.insert(entry, place, row)
    return True


def _add_repeat(editor: Editor, entry: Entry, standing: Entry, place: int | None, row: int | None) -> None:
    """The earlier becomes history of the later, on whichever side they meet, so both ids work and one forget does."""
    always = entry.always or standing.always
    if (entry.written, entry.id) > (standing.written, standing.id):
        editor.mark_replaced(standing.id, editor.insert(replace(entry, always=always), place, row).id)
        return
    editor.insert(replace(entry, current=False, replaced_by=standing.id), place, row)
    if always != standing.always:
        editor.rewrite(replace(standing, always=always))


def _catch_up(editor: Editor, here: Entry, imported: Entry) -> bool:
    """Take over what has happened to an entry elsewhere. An older export undoes nothing."""
    if imported.replaced_by and not here.replaced_by:
        editor.mark_replaced(here.id, imported.replaced_by)
        return True
    key_is_free = not current_value(editor.db, here.scope, imported.key)
    key = imported.key if key_is_free else here.key
    updated = replace(here, key=key, always=here.always or imported.always)
    if not here.current or not imported.current or updated == here:
        return False
    editor.rewrite(updated)
    return True
