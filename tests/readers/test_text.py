import gzip

import pytest

from crewlog.errors import InputError, LimitError
from crewlog.readers.tables import text
from crewlog.readers.tables.text import InputFile


def read_text(*file):
    return InputFile(*file).text()


def read_lines(path):
    return list(InputFile(path).lines())


READERS = [read_text, read_lines]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encoding_line_ends_and_packing_do_not_matter(saved, encoding, ending, pack):
    content = "robot,process\nMüller,saisir l\u2019objet\n"
    path = saved(pack(content.replace("\n", ending).encode(encoding)))
    assert read_text(path) == content
    assert read_lines(path) == content.splitlines(keepends=True)


@pytest.mark.parametrize("content", ["ñ", "a,b\nø,1\n", "Robot é1 docked", "Åsa;5°", "€"])
def test_short_western_files_stay_western(saved, content):
    assert read_text(saved(content.encode("cp1252"))) == content


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Робот сварки", "cp1251"),
        ("Paweł wózek części", "cp1250"),
        ("nabíjení přeprava", "cp1250"),
        ("φόρτωση μεταφορά", "cp1253"),
        ("溶接ロボット", "cp932"),
        ("용접 로봇", "cp949"),
        ("焊接机器人", "gbk"),
    ],
)
def test_windows_code_pages_of_other_scripts(saved, name, encoding):
    content = f"robot,process\n{name},welding\n"
    assert read_text(saved(content.encode(encoding))) == content


@pytest.mark.parametrize("start", ["", "a", "ab"])
def test_a_long_line_may_be_sampled_in_mid_character(saved, start):
    content = start + "機" * 100_000
    assert read_text(saved(content.encode())) == content


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(saved, encoding):
    content = "ugv1,grasping\n" * 30_000 + "José,grasping\n"
    assert read_text(saved(content.encode(encoding))) == content


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a text file"),
        (gzip.compress(b"robot,process\n" * 99)[:-12], "cut short"),
        ("é\n".encode() * 50_000 + b"\xe9\n", "not utf-8 text throughout"),
    ],
    ids=["binary", "gzip", "mixed"],
)
def test_unusable_content_is_named(saved, read, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"^shown: cannot be read: no such file"):
        read_text(tmp_path / "absent", "shown")
    with pytest.raises(InputError, match="is a directory"):
        read_text(tmp_path)


def test_long_lines_and_texts_are_refused(saved, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE", 100)
    monkeypatch.setattr(text, "MAX_TEXT", 100_000)
    path = saved("short\n" + "x" * 200_000)
    with pytest.raises(LimitError, match=":2: a line may have at most 100 "):
        read_lines(path)
    with pytest.raises(LimitError, match="at most 100,000"):
        read_text(path)


@pytest.mark.parametrize("start", [b"", "é".encode()])
@pytest.mark.parametrize("read", [*READERS, lambda path: list(InputFile(path).blocks())])
def test_a_gzip_bomb_is_refused(saved, monkeypatch, read, start):
    monkeypatch.setattr(text, "MAX_UNPACKED", 500_000)
    with pytest.raises(LimitError, match="unpacks to more than 500,000"):
        read(saved(gzip.compress(start + b"a" * 1_000_000)))
