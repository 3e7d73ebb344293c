import subprocess
from pathlib import Path

from support.commands import not_under_wine

from ctxledger.tools.core.project import Project, project_of

needs_git = not_under_wine("it has no git.exe")


def git(folder, *args):
    subprocess.run(["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", *args], check=True)


@needs_git
def test_a_folder_joins_the_repository_that_is_later_made_around_it(tmp_path):
    source = tmp_path / "src"
    source.mkdir()
    assert project_of(source).folder == source.resolve()
    git(tmp_path, "init", "-q")
    assert project_of(source).folder == tmp_path.resolve()


@needs_git
def test_a_worktree_has_the_name_of_its_main_checkout_and_its_own_folder(tmp_path):
    main, tree = tmp_path.resolve() / "main", tmp_path.resolve() / "tree"
    git(tmp_path, "init", "-q", main)
    git(main, "commit", "-q", "--allow-empty", "-m", "x")
    git(main, "worktree", "add", "-q", tree)
    assert project_of(tree) == Project(str(main), tree)


def test_the_root_folder_is_no_project(tmp_path):
    assert project_of(Path(tmp_path.anchor)) == Project()


@needs_git
def test_a_home_folder_in_git_is_not_the_project_of_what_it_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    git(tmp_path, "init", "-q")
    (tmp_path / "app").mkdir()
    assert project_of(tmp_path / "app").folder == tmp_path.resolve() / "app"
