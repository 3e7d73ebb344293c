"""A skill's SKILL.md."""

from codecs import BOM_UTF8
from pathlib import Path

import yaml

from ctxledger.tools.catalog.skills import Skill, _parse, find_skills, read_skill
from fuzz_targets import target
from fuzz_targets.common import as_text

_LONGEST_DESCRIPTION = 200  # characters, since PyYAML is slow


def _only_skill(data: bytes) -> Skill:
    """Any file is one skill, which can be read by the name that a search would give."""
    folder = Path("tides").resolve()
    folder.mkdir(exist_ok=True)
    (folder / "SKILL.md").write_bytes(data)
    _parse.cache_clear()  # two writes may fall within one tick of the file system's clock
    skills = find_skills([str(folder)], None)
    (skill,) = skills.values()
    assert skill.name
    assert read_skill(skills, skill.name.encode().decode(), "") == skill.body
    return skill


@target(
    '---\nname: tides\ndescription: >-\n  Tide\n  tables\nmeta: &a {b: [*a, "\\u4e2d\\U0001F600"]}\n---\n# A\nText\n',
    "\ufeff---\r\nName: 'skill/a'\r\ndescription: Use when: sailing\r\n  or fishing\r\n...\r\n潮汐",
    "# Tides\n\n---\nProse\n---\n",
)
def skill_files(data: bytes) -> None:
    """Only front matter is taken off the body. Fields that PyYAML wrote come back, even beside a line of bad YAML."""
    text = as_text(data).replace("\r\n", "\n").replace("\r", "\n")
    body = _only_skill(data).body
    assert text.rstrip().endswith(body)
    if "---" not in text and not BOM_UTF8.startswith(data):  # Python reads half a mark as nothing
        assert body == text.removeprefix("\ufeff").strip()

    description = f"About {text[:_LONGEST_DESCRIPTION]}."
    front = yaml.safe_dump({"name": "a: b", "description": description}, allow_unicode=description.isprintable())
    for last_line in ("", "usage: when: sailing\n"):
        skill = _only_skill(f"---\n{front}{last_line}---\n{text}".encode())
        assert (skill.name, skill.description, skill.body) == ("a: b", description, text.strip())
