from tests.commands import crashmatrix


def test_gdb_shows_the_python_stack_and_a_core_file_comes_out(tmp_path):
    (tmp_path / "r.py").write_text("import ctypes\ndef read(): ctypes.string_at(8)\nread()\n")
    command = "debug -batch -ex run -ex py-bt; core; ln -s /etc/passwd /opt/out/link"
    done = crashmatrix("shell", "r.py", "--python", "3.11", "-c", command, status=0, cwd=tmp_path, input="")
    assert 'r.py", line 2, in read' in done.stdout
    (kept,) = tmp_path.glob("crashmatrix-out-*/*")
    assert (kept.name, kept.read_bytes()[:4]) == ("core", b"\x7fELF")
