"""The record of files: how each one stands, its last edits, and any revert."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ctxledger.tools.assemble.compaction.edits import EVERYTHING, Edit
from ctxledger.tools.assemble.compaction.sections import NoteEntry, NoteSection, flat, quote, quote_ends

_UNDOING = ("reverted", "deleted", "stashed")
_OTHER_COMMIT = re.compile(r"[~^]|\b[0-9a-f]{7,40}\b|--source|(?:checkout|--hard) (?!HEAD\b|--)\S+(?: --|(?<=\w)$)")
_SHOWN_EDITS = 3
_CARRIED_EDITS = 4
_DELETIONS_A_LINE = 8
_PATH_CHARS, _EDIT_CHARS, _AIM_CHARS = 200, 240, 200
_LEAST_AIM_CHARS = 80  # a shorter remark only announces its call
_LEAST_FOLDER_CHARS = 16  # a shorter folder is not worth naming once

Histories = dict[str, list[Edit]]


def file_histories(edits: Sequence[Edit]) -> Histories:
    """Each file's edits in order. One that undoes a folder or a pattern is entered for each file that it covers."""
    full_paths = _full_paths({edit.path for edit in edits})
    histories: Histories = {}
    commit: Edit | None = None
    for edit in edits:
        if edit.verb == "committed":
            commit = edit
            continue
        path = full_paths.get(edit.path, edit.path)
        if edit.verb in ("written", "edited"):
            source = histories.get(full_paths.get(edit.origin, edit.origin), [])
            histories.setdefault(path, []).append(edit._replace(carried=_content(source)))
            continue
        covered = [known for known in histories if _covers(path, known)]
        if edit.verb == "deleted" and not covered:
            histories[path] = [edit]
        covered, limited = _limited_to_folder(covered, edit)
        for known in covered:
            if undoing := _after_commit(limited, histories[known][-1], commit):
                _undo(histories[known], undoing, by_name=known == path)
    return histories


def _limited_to_folder(paths: list[str], edit: Edit) -> tuple[list[str], Edit]:
    """`git checkout .` reaches only the folder in which it runs. A relative name may stand for any folder."""
    folder = posixpath.normpath(edit.within)
    if folder == EVERYTHING:  # also where it has none
        return paths, edit
    if posixpath.isabs(folder):
        return [path for path in paths if not posixpath.isabs(path) or _covers(folder, path)], edit
    if inside := [path for path in paths if f"/{folder}/" in f"/{path}"]:
        return inside, edit
    return paths, edit._replace(certainty="unsure") if edit.certainty == "done" else edit


def _content(history: list[Edit]) -> tuple[Edit, ...]:
    """The last edits that stand in a file, through any moves that brought them there."""
    standing = _standing([edit for edit in history if edit.certainty != "failed"])
    return tuple(part for edit in standing for part in edit.carried or (edit,))[-_CARRIED_EDITS:]


def _after_commit(edit: Edit, last: Edit, commit: Edit | None) -> Edit | None:
    """A revert or a stash leaves committed edits alone, unless it goes back to another commit."""
    if edit.verb not in ("reverted", "stashed") or not commit or (commit.place, commit.step) < (last.place, last.step):
        return edit
    if commit.certainty == "done" and not _OTHER_COMMIT.search(edit.detail):
        return None
    return edit._replace(certainty="unsure")


def _undo(history: list[Edit], edit: Edit, *, by_name: bool) -> None:
    last = history[-1]
    if edit.verb == "unstashed":
        if last.verb == "stashed":
            history.append(edit)
    elif by_name or edit.verb == "deleted":
        if not (last.verb == "deleted" == edit.verb and last.certainty == "done"):
            history.append(edit)
    elif last.verb not in _UNDOING:
        # Git leaves alone a file that it does not track, and one that began with a whole write may be new.
        history.append(edit._replace(certainty="unsure") if history[0].verb == "written" else edit)


def _covers(pattern: str, path: str) -> bool:
    return (
        pattern in (EVERYTHING, path)
        or path.startswith(f"{pattern}/")
        or ("*" in pattern and fnmatchcase("/".join(path.split("/")[: pattern.count("/") + 1]), pattern))
    )


def _full_paths(paths: set[str]) -> dict[str, str]:
    """For a relative path, the one absolute path that ends in it. A bare name must be in the topmost folder."""
    absolute = [path for path in paths if path.startswith("/")]
    top = min((path.count("/") for path in absolute), default=0)
    full = {}
    for path in paths.difference(absolute):
        matches = [each for each in absolute if each.endswith(f"/{path}") and ("/" in path or each.count("/") == top)]
        if len(matches) == 1:
            full[path] = matches[0]
    return full


def files_section(histories: Histories, end: int) -> NoteSection:
    """`end` is the place of the first message that is still in view."""
    compacted = {path: edits for path, edits in histories.items() if edits[0].place < end}
    folder = _shared_folder(list(compacted))
    entries = []
    deleted = {}
    for path, edits in compacted.items():
        shown = f"…{path.removeprefix(folder)}" if folder and path.startswith(f"{folder}/") else path
        if edits[-1].verb == "deleted" and edits[-1].certainty == "done":
            deleted[flat(shown, _PATH_CHARS)] = edits[-1].place
        else:
            entries.append(_entry(shown, edits))
    entries += _deletions(deleted)
    entries.sort(key=lambda entry: (not entry.essential, -entry.place))
    where = f"; … is {flat(folder, _PATH_CHARS)}" if folder else ""
    return NoteSection(f"Files (edits as issued, not read back{where}):", "files", 5, entries)


def _deletions(places: dict[str, int]) -> list[NoteEntry]:
    """Scratch files come and go in numbers, so they share lines."""
    paths = sorted(places, key=places.__getitem__)
    groups = [paths[start : start + _DELETIONS_A_LINE] for start in range(0, len(paths), _DELETIONS_A_LINE)]
    return [NoteEntry(places[group[-1]], f"- deleted or moved away: {', '.join(group)}") for group in groups]


def _shared_folder(paths: list[str]) -> str:
    folders = [posixpath.dirname(path) for path in paths if path.startswith("/") and not path.startswith("/tmp/")]
    folder = posixpath.commonpath(folders) if len(folders) > 1 else ""
    return folder if len(folder) >= _LEAST_FOLDER_CHARS else ""


def _entry(path: str, history: list[Edit]) -> NoteEntry:
    path = flat(path, _PATH_CHARS)
    last = history[-1]
    made = [edit for edit in history if edit.certainty != "failed"]
    if not made:
        return NoteEntry(last.place, f"- {path}: not changed; the attempt at [{last.place}] FAILED", name=path)

    standing = _standing(made)
    brief = f"- {path}: {_state(made, standing)}"
    if last.certainty == "failed":
        brief += f"; a later attempt at [{last.place}] FAILED"
    shown = [part for edit in standing[-_SHOWN_EDITS:] for part in (*edit.carried, edit)]
    details = [f"[{edit.place}] {quote(edit.detail, _EDIT_CHARS)}" for edit in shown if edit.detail]
    if made[-1].verb == "deleted":
        details = [quote(made[-1].detail, _EDIT_CHARS)] if made[-1].detail else []
    elif standing and standing[-1].verb == "written" and not standing[-1].carried:
        details = [quote(standing[-1].detail, _EDIT_CHARS // 2)]
    elif undone := [edit for edit in made if edit.verb == "edited" and not standing]:
        details = [f"tried at [{undone[-1].place}]: {quote(undone[-1].detail, _EDIT_CHARS)}"]
    aim = (standing or made)[-1].aim
    if made[-1].verb != "deleted" and len(aim) >= _LEAST_AIM_CHARS:
        details.append(f"I said {quote_ends(aim, _AIM_CHARS)}")
    full = "; ".join([brief, *details]) if details else ""
    return NoteEntry(last.place, brief, full, posixpath.basename(path), essential=made[-1].verb != "deleted")


def _standing(made: list[Edit]) -> list[Edit]:
    """The edits that nothing has undone or written over."""
    standing: list[Edit] = []
    for edit in made:
        if edit.verb == "edited":
            standing.append(edit)
        elif edit.verb == "written":
            standing = [edit]
        elif edit.verb in ("reverted", "deleted"):
            standing = []
    return standing


def _state(made: list[Edit], standing: list[Edit]) -> str:
    last = made[-1]
    state = f"{last.verb} at [{last.place}]"
    if last.verb == "reverted":
        state += " by git"
    if last.certainty == "unsure":
        state = f"possibly {state} (unconfirmed)"
        if last.verb in _UNDOING and len(made) > 1 and made[-2].verb not in _UNDOING:
            state = f"{_state(made[:-1], [])}, then {state}"
    if len(standing) > 1:
        state += f", {len(standing)} edits since [{standing[0].place}]"
    if last.origin and (replaced := _standing(made[:-1])):
        state += f", in place of the version of [{replaced[-1].place}]"
    reverts = [edit for edit in made[:-1] if edit.verb == "reverted"]
    if reverts and standing:
        maybe = "possibly " if reverts[-1].certainty == "unsure" else ""
        state += f"; earlier edits {maybe}reverted at [{reverts[-1].place}]"
    return state
