"""A unified diff or a git log: its commits and files, with the lines that each adds and removes."""

import codecs
import re
from dataclasses import dataclass

from ctxledger.tools.spill.outlines.sections import Outline, OutlineKind, Region, RegionLines, Section, path_endings
from ctxledger.tools.text.unicode import decode, encode
from ctxledger.tools.text.wording import plural

_COMMIT = re.compile(r"(?:commit|Commit:|From) '?([0-9a-f]{40})\b")
_OPENING = re.compile(rf"^(?:diff --(?:git|cc) |{_COMMIT.pattern}|--- .*\n\+\+\+ .*\n@@)", re.M)
_OPENING_WITHIN = 4000  # characters
_GIT_HEADER = re.compile(r'diff --git .*? ("?[bwi]/.*)|diff --(?:git \S+|cc) (.*)')
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_SUBJECT = re.compile(r"(?:    |Message: |Subject: )(\S.*)")
_STATUS = re.compile(r"(new|deleted) file mode |(Binary) files |(rename) from ")
_STATUS_WORDS = {"new": "new", "deleted": "deleted", "Binary": "binary", "rename": "renamed"}
_NO_FILE = ("/dev/null", "None")  # the git MCP server writes None
_SHORT_HASH = 7


@dataclass
class _Change:
    """A commit, or one file of a commit."""

    name: str
    start: int
    end: int
    is_commit: bool = False
    commit: "_Change | None" = None
    remark: str = ""  # a commit's subject, or a word such as "deleted"
    added: int = 0
    removed: int = 0
    has_paths: bool = False  # its --- and +++ lines have been seen


class _DiffReader:
    def __init__(self, region: Region) -> None:
        self.changes: list[_Change] = []
        self._end = region.end
        self._commit: _Change | None = None
        self._file: _Change | None = None
        # What the hunk's header says is to come. Without it, a removed `-- comment` would look like a file's header.
        self._old_left = self._new_left = 0
        self._is_merge_hunk = False

    def read(self, lines: RegionLines) -> None:
        for index, line in enumerate(lines.lines):
            if self._count(line):
                continue
            self._old_left = self._new_left = 0
            self._is_merge_hunk = line.startswith("@@@")
            if line.startswith("+++ ") and lines.lines[index - 1].startswith("--- "):
                self._read_paths(lines.lines[index - 1], line, lines.start_of(index - 1))
            else:
                self._read_header(line, lines.start_of(index))

    def _count(self, line: str) -> bool:
        """Count the line if it is in a hunk, and say whether it is."""
        is_expected = self._is_merge_hunk or self._old_left > 0 or self._new_left > 0
        if not self._file or not is_expected or line[:1] not in "+- \\":
            return False
        marks = line[:2] if self._is_merge_hunk else line[:1]  # a merge has a column for each parent
        if "+" in marks:
            self._file.added += 1
            self._new_left -= 1
        elif "-" in marks:
            self._file.removed += 1
            self._old_left -= 1
        elif marks != "\\":
            self._old_left -= 1
            self._new_left -= 1
        return True

    def _read_header(self, line: str, start: int) -> None:
        if hunk := _HUNK.match(line):
            self._old_left, self._new_left = int(hunk[1] or 1), int(hunk[2] or 1)
        elif header := _GIT_HEADER.match(line):
            self._open_file(_path(header[1] or header[2]), start)
        elif commit := _COMMIT.match(line):
            self._open_commit(commit[1], start)
        elif self._file:
            if status := _STATUS.match(line):
                self._file.remark = _STATUS_WORDS[status[1] or status[2] or status[3]]
        elif self._commit and not self._commit.remark and (subject := _SUBJECT.match(line)):
            self._commit.remark = subject[1]

    def _read_paths(self, old_line: str, new_line: str, start: int) -> None:
        old, new = _path(old_line.removeprefix("--- ")), _path(new_line.removeprefix("+++ "))
        file = self._file
        if not file or file.has_paths:
            file = self._open_file(new, start)
        file.name = old if new in _NO_FILE else new
        file.has_paths = True
        if old in _NO_FILE:
            file.remark = "new"
        elif new in _NO_FILE:
            file.remark = "deleted"
        elif old != new and file.commit:  # outside a commit, the two may be any files
            file.remark = "renamed"

    def _open_file(self, name: str, start: int) -> _Change:
        if self._file:
            self._file.end = start
        self._file = _Change(name, start, self._end, commit=self._commit)
        self.changes.append(self._file)
        return self._file

    def _open_commit(self, hash: str, start: int) -> None:
        for change in (self._file, self._commit):
            if change:
                change.end = start
        self._file = None
        self._commit = _Change(hash, start, self._end, is_commit=True)
        self.changes.append(self._commit)


def _path(written: str) -> str:
    """Without its date and its `b/`. Git writes a Chinese name in quotes, as octal escapes."""
    path = written.partition("\t")[0]
    if re.fullmatch(r'"(?:[^\\]|\\[0-3][0-7]{2}|\\[tn"\\])*"', path):
        path = decode(codecs.decode(encode(path[1:-1]), "unicode_escape").encode("latin-1"))
    return re.sub("^[ab]/", "", path)


def _is_diff(region: Region) -> bool:
    return bool(_OPENING.search(region.head, 0, _OPENING_WITHIN))


def _outline(region: Region) -> Outline:
    reader = _DiffReader(region)
    reader.read(RegionLines(region))
    files = [change for change in reader.changes if not change.is_commit]
    for file in files:
        if file.commit:
            file.commit.added += file.added
            file.commit.removed += file.removed
    sections = [
        _commit_section(region, change) if change.is_commit else _file_section(region, change)
        for change in reader.changes
    ]
    return Outline(_title(files, len(sections) - len(files)), sections)


def _title(files: list[_Change], commits: int) -> str:
    if not files:
        return f"Git log, {plural(commits, 'commit')}"
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    title = f"Diff, {plural(len({file.name for file in files}), 'file')}, +{added:,} -{removed:,}"
    return f"{title}, {plural(commits, 'commit')}" if commits else title


def _file_section(region: Region, file: _Change) -> Section:
    return Section(
        region=region,
        start=file.start,
        end=file.end,
        noun="file",
        name=file.name,
        label=f"{file.name} +{file.added} -{file.removed} {file.remark}".rstrip(),
        parents=[file.commit.name[:_SHORT_HASH]] if file.commit else [],
        aliases=path_endings(file.name),
        changed_lines=file.added + file.removed,
    )


def _commit_section(region: Region, commit: _Change) -> Section:
    name, changed_lines = commit.name[:_SHORT_HASH], commit.added + commit.removed
    counts = f" +{commit.added} -{commit.removed}" if changed_lines else ""
    return Section(
        region=region,
        start=commit.start,
        end=commit.end,
        noun="commit",
        name=name,
        label=f"commit {name}{counts} {commit.remark}".rstrip(),
        aliases=[f"commit {name}", *(commit.name[:length] for length in range(_SHORT_HASH, len(commit.name) + 1))],
        changed_lines=changed_lines,
    )


DIFF = OutlineKind(_is_diff, _outline)
