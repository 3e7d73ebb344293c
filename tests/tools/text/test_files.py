import threading

from ctxledger.tools.text.files import write_atomically


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(tmp_path):
    path = tmp_path / "config.json"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.2, reader.close).start()
        write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
