import os
import shutil
import threading

import pytest

from mmcamo.support.errors import WriteError
from mmcamo.support.outputs import RECORD, OutputFile, Outputs, Records


def written(folder, name="masks/a.png", kind="predictions", content=b"ours", **options):
    Outputs(folder, kind, **options).write_bytes(folder / name, content)
    return folder / name


def test_only_our_untouched_file_of_the_same_kind_is_replaced(tmp_path):
    path = written(tmp_path)
    assert written(tmp_path, content=b"anew").read_bytes() == b"anew"
    with pytest.raises(WriteError, match="holds mmcamo's predictions"):
        OutputFile(path, "scores")
    with pytest.raises(WriteError, match="is an input"):
        written(tmp_path, inputs=[tmp_path / "masks/../masks/a.png"])
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_bytes(b"mine")
    os.utime(path, ns=times)
    with pytest.raises(WriteError, match="was changed"):
        written(tmp_path)
    assert not Outputs(tmp_path, "predictions").remove(path)
    assert path.read_bytes() == b"mine"


def test_other_things_in_the_way_are_refused_before_the_work(tmp_path):
    (tmp_path / "notes.csv").write_text("field notes")
    (tmp_path / "link.csv").symlink_to(tmp_path / "notes.csv")
    (tmp_path / "dangling.csv").symlink_to(tmp_path / "gone")
    (tmp_path / "folder").mkdir()
    for name in ("notes.csv", "link.csv", "dangling.csv", "folder", "notes.csv/below.csv"):
        with pytest.raises(WriteError, match=name):
            OutputFile(tmp_path / name, "scores")
    (tmp_path / "empty.csv").touch()
    OutputFile(tmp_path / "empty.csv", "scores").write_text("S\n")
    assert (tmp_path / "empty.csv").read_text() == "S\n"


def test_a_file_saved_during_the_work_is_kept(tmp_path):
    with pytest.raises(WriteError), OutputFile(tmp_path / "a.csv", "scores").writing() as scratch:
        scratch.write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_failed_write_names_the_file_and_keeps_the_last_one(tmp_path):
    path = written(tmp_path)
    with pytest.raises(WriteError, match=r"a\.png: No space"), Outputs(tmp_path, "predictions").writing(path):
        raise OSError(28, "No space left on device")
    assert path.read_bytes() == b"ours" and Records().is_ours(path)


def test_outputs_are_known_where_they_were_written_and_not_once_copied_out(tmp_path):
    written(tmp_path / "found")
    shutil.copytree(tmp_path / "found", tmp_path / "moved", copy_function=shutil.copy)
    shutil.copytree(tmp_path / "found/masks", tmp_path / "data/masks")
    (tmp_path / "found/masks/b.png").write_bytes(b"ours")
    names = ("found/masks/a.png", "moved/masks/a.png", "data/masks/a.png", "found/masks/b.png")
    assert [Records().is_ours(tmp_path / name) for name in names] == [True, True, False, False]
    assert not Records(tmp_path / "found/masks").is_ours(tmp_path / names[0])


def test_a_record_cut_short_by_a_kill_still_serves(tmp_path):
    first = written(tmp_path)
    with (tmp_path / RECORD).open("ab") as file:
        file.write(b'\n["masks/b.png", "predic')
    (tmp_path / "masks/.mmcamo-0-0.partial").touch()
    with Outputs(tmp_path, "predictions").claimed():
        second = written(tmp_path, "masks/b.png")
    assert Records().is_ours(first) and Records().is_ours(second)
    assert sorted((tmp_path / "masks").iterdir()) == [first, second]


def test_one_run_at_a_time(tmp_path):
    refusals = []

    def second_run():
        try:
            with Outputs(tmp_path, "scores").claimed():
                pass
        except WriteError as error:
            refusals.append(error.problem)

    def run_beside():
        thread = threading.Thread(target=second_run)
        thread.start()
        thread.join()

    with Outputs(tmp_path, "predictions").claimed(), Outputs(tmp_path, "scores").claimed():
        run_beside()
    run_beside()
    assert refusals == [f"another run is writing in {tmp_path}"]


def test_two_models_never_mix(tmp_path):
    paths = [written(tmp_path, name, made_by="first") for name in ("a.png", "b.png")]
    second = Outputs(tmp_path, "predictions", made_by="second")
    with pytest.raises(WriteError, match="another model"), second.claimed(paths[:1]):
        pass
    assert all(path.exists() for path in paths)
    with second.claimed(paths):
        assert not any(path.exists() for path in paths)
