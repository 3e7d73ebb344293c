import pytest

from ctxledger.tools.catalog.skills import find_skills, read_skill


@pytest.mark.parametrize(
    ("front", "name", "description"),
    [
        ('name: "tides"\ndescription: Use when: sailing\n  or fishing', "tides", "Use when: sailing or fishing"),
        ("note: a: b\ndescription: >-\n  Tide\n  tables", "folder", "Tide tables"),
        ('name: tides\nnote: "\\U99999999"', "tides", "The body."),
        ('name: tides\nnote: "\\U00110000"', "tides", "The body."),
        ('name: " "', "folder", "The body."),
        ("name: skill/tides", "skill/tides", "The body."),
    ],
)
def test_a_skill_with_odd_front_matter_keeps_its_fields_and_can_be_read(tmp_path, front, name, description):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/SKILL.md").write_text(f"---\n{front}\n---\nThe body.")
    skills = find_skills([str(tmp_path)], None)
    assert skills[name].description == description
    assert read_skill(skills, name, "") == "The body."
