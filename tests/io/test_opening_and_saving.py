"""Readers find a file in one way. A save has a true suffix, and happens whole or not at all."""

import json
import os
import pathlib

import pytest

import tensorlab as tl

pytestmark = pytest.mark.filterwarnings("ignore:This trace saw no event")

PLAN = tl.Plan([tl.Lifetime("a", 0, 1, 8)], {"a": 0})
CSV = "id,lower,upper,size,offset\na,0,1,8,0\n"
either = pytest.mark.parametrize("subject", [PLAN, tl.Trace()], ids=["plan", "trace"])


@pytest.mark.parametrize("name", ["a.csv", "a.CSV", "a.txt", "a", "a.v2", "a.json.out"])
def test_a_plan_takes_any_name_that_promises_nothing_else(tmp_path, name):
    PLAN.save(tmp_path / name)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: CSV}


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a", "a.trace"])
def test_so_does_a_trace(tmp_path, name):
    tl.Trace().save(tmp_path / name)
    assert "traceEvents" in json.loads((tmp_path / name).read_text())


@pytest.mark.parametrize(
    ("subject", "name", "advice"),
    [(PLAN, name, "a.csv") for name in ("a.json", "a.JSON", "a.tsv", "a.xlsx", "a.csv.gz")]
    + [(tl.Trace(), name, "a.json") for name in ("a.csv", "a.html", "a.png", "a.json.gz")],
)
def test_a_name_that_promises_another_format_is_refused(tmp_path, subject, name, advice):
    with pytest.raises(ValueError, match=f"promises .* Call it {advice}"):
        subject.save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_plan_saved_under_such_a_name_earlier_still_opens(tmp_path):
    for name in ("a.json", "a.csv.gz"):
        (tmp_path / name).write_text(CSV)
        assert tl.read_plan(tmp_path / name) == PLAN


@either
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), ValueError)],
)
def test_a_save_that_stops_halfway_leaves_the_old_file(
    tmp_path, monkeypatch, subject, fault, raised
):
    def write_half(file, content):
        file.write_text(content[:9].decode())
        raise fault

    (tmp_path / "old").write_text("precious")
    monkeypatch.setattr(pathlib.Path, "write_bytes", write_half)
    with pytest.raises(raised):
        subject.save(tmp_path / "old")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"old": "precious"}


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_link_and_a_mode_are_kept(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(mode=0o600)
    link.symlink_to(real)
    PLAN.save(link)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, CSV, 0o600)


@either
def test_a_folder_or_a_number_is_no_place_to_save(tmp_path, subject):
    for path in (tmp_path, 3):
        with pytest.raises(tl.TensorLabError, match=r"Cannot save|Expected a path"):
            subject.save(path)


@pytest.mark.parametrize(
    "read", [tl.read_dump, tl.read_lifetimes, tl.read_test_set, tl.from_image, tl.load_model]
)
def test_every_reader_knows_a_missing_file_and_a_pointer(tmp_path, read):
    with pytest.raises(FileNotFoundError, match="no such file"):
        read(tmp_path / "a.bin")
    (tmp_path / "a.bin").write_bytes(b"version https://git-lfs.github.com/spec/v1\n\n")
    with pytest.raises(ValueError, match="Git LFS"):
        read(tmp_path / "a.bin")
