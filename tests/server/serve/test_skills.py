"""Skills are found by what they say, and read only inside their folders."""

import pytest
from mcp_types import ListRootsResult, Root
from support.commands import posix_only, scratch_environment
from support.sdk_client import MODES, call_text, sdk_client

# As a Windows editor saves it, and with a colon that strict YAML would refuse.
SKILL = "\ufeff---\r\nname: pdf\r\ndescription: Use when: documents\r\n---\r\nFlatten the forms. 合并文件。"
FOUND = 'skill_read(name="pdf"): Use when: documents'


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    skill = project / "skills/pdf"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_bytes(SKILL.encode())
    for file in (skill / "forms.md", skill / ".env", project / "private"):
        file.write_text(f"text of {file.name}")
    return project


@pytest.fixture(scope="module")
def host(launch_shared, project):
    return launch_shared(
        "serve", policy={"catalog": {"skills": [str(project / "skills")]}, "memory": {"model": "none"}}
    )


def test_skills_alone_do_not_list_tool_call(host):
    assert "tool_call" not in host.tools()


@pytest.mark.parametrize("query", ["flatten a form", "怎么合并"])
def test_a_skill_is_found_by_its_body(host, query):
    assert host.text("tool_search", query=query).startswith(FOUND)


def test_a_skills_body_ends_with_its_visible_files(host):
    assert host.text("skill_read", name="pdf").endswith("file=: forms.md]")


def test_a_file_of_a_skill_is_read(host):
    assert host.text("skill_read", name="pdf", file="forms.md") == "text of forms.md"


@pytest.mark.parametrize("file", ["../../private", ".env", "a\0"], ids=["outside", "hidden", "impossible"])
def test_no_other_file_is_read(host, file):
    assert "has no file" in host.error("skill_read", name="pdf", file=file)


def test_an_absolute_path_is_not_read(host, project):
    assert "has no file" in host.error("skill_read", name="pdf", file=str(project / "private"))


@posix_only
def test_a_link_out_of_the_folder_is_neither_listed_nor_read(host, project):
    (project / "skills/pdf/link").symlink_to(project / "private")
    assert host.text("skill_read", name="pdf").endswith("file=: forms.md]")
    assert "has no file" in host.error("skill_read", name="pdf", file="link")


@pytest.fixture(scope="module", params=MODES)
async def client_with_roots(request, project, tmp_path_factory):
    """Its first root is the project, while the server runs in another folder."""
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    async def list_roots(_context):
        return ListRootsResult(roots=[Root(uri=project.as_uri()), Root(uri=elsewhere.as_uri())])

    environment = scratch_environment(elsewhere, {"catalog": {"skills": ["skills"]}, "memory": {"model": "none"}})
    async with sdk_client("serve", env=environment, era=request.param, list_roots_callback=list_roots) as client:
        yield client


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:.*deprecated")
class TestARelativeFolder:
    async def test_it_is_searched_in_the_hosts_first_root(self, client_with_roots):
        found = await call_text(client_with_roots, "tool_search", query="flatten a form")
        assert found.startswith(FOUND)

    async def test_it_is_read_in_the_hosts_first_root(self, client_with_roots):
        assert "Flatten the forms." in await call_text(client_with_roots, "skill_read", name="pdf")
