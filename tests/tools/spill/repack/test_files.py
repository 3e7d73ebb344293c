import pytest

from ctxledger.tools.spill.repack.files import may_give_a_file


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_text_file", {"path": "/app/package.json"}),
        ("read_multiple_files", {"paths": ["a.xlsx", "b"]}),
        ("get_file_contents", {"owner": "a", "repo": "b", "path": "config"}),
        ("view", {"filePath": "C:\\项目\\设置"}),
        ("getFile", {"id": 7}),
        ("read", {"name": "数据.JSON"}),
        ("get_object", {"bucket": "b", "key": "a/b.json"}),
        ("fetch", {"url": "https://example.com/raw/main/tsconfig.json"}),
        ("run_command", {"command": "cd app && cat config"}),
        ("execute", {"code": "print(open(name).read())"}),
    ],
)
def test_these_may_give_a_file(tool, arguments):
    assert may_give_a_file(tool, arguments)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_query", {"query": "SELECT type FROM orders"}),
        ("directory_tree", {"path": "/app"}),
        ("list_files", {}),
        ("read_data_from_excel", {"filepath": "/data/销售.xlsx"}),
        ("run_command", {"command": "kubectl get pods -o json"}),
        ("get_user_profile", {"id": 7}),
        ("fetch", {"url": "https://example.com/api/orders"}),
    ],
)
def test_these_give_data(tool, arguments):
    assert not may_give_a_file(tool, arguments)
