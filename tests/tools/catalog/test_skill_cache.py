import os

from support.commands import posix_only

from ctxledger.tools.catalog.skills import find_skills


def write_skill(folder, body):
    """Every file has the same time of modification, as it does in a Nix store or after `cp -p`."""
    folder.mkdir(exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\nname: deploy\n---\n{body}")
    os.utime(folder / "SKILL.md", (1, 1))


@posix_only
def test_a_skill_follows_a_link_that_is_pointed_at_another_version(tmp_path):
    link = tmp_path / "current"
    for version in ("one", "two"):
        write_skill(tmp_path / version, version)
        link.unlink(missing_ok=True)
        link.symlink_to(tmp_path / version)
        assert find_skills([str(link)], None)["deploy"].body == version
