import re
import resource
import signal
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import read
from survey_helpers import RedFinder, clip, column, rows

OUT = Path("out")


def test_frames_keep_their_own_times_and_the_clip_gets_a_row(predict, capsys):
    times = [0, 100, 150, 900, 2500]
    clip("a.mp4", (0, 16, 32, 0, 16), times, metadata={"creation_time": "2026-05-01T06:30:15Z"})
    assert predict("a.mp4") == 0
    assert "something in 1 of 1 clip (3 of 5 frames)" in capsys.readouterr().out
    summary, *frames = rows(OUT)
    assert [(int(row["frame"]), float(row["seconds"]), row["objects"]) for row in frames] == [
        (number, time / 1000, found) for number, (time, found) in enumerate(zip(times, "01101", strict=True))
    ]
    wanted = {"frame": "", "objects": "1", "frames": "5", "frames_found": "3", "taken": "2026-05-01T06:30:15"}
    assert wanted.items() <= summary.items()
    assert float(summary["score"]) == max(float(row["score"]) for row in frames)
    assert [image["frame"] for image in read(OUT / "videos/a.json")["images"]] == [0, 1, 2, 3, 4]
    with av.open(OUT / "overlays/a.mp4") as overlay:
        assert (overlay.streams.video[0].name, overlay.streams.video[0].pix_fmt) == ("h264", "yuv420p")
        assert [round(1000 * frame.time) for frame in overlay.decode(video=0)] == times
    assert (predict("a.mp4"), RedFinder.seen, len(rows(OUT))) == (0, 0, 6)


def test_every(predict):
    clip("a.mkv", [16] * 25)
    assert predict("a.mkv", "--every", 0.7) == 0
    assert column(OUT, "frame", "seconds")[1:] == [("0", "0.0"), ("7", "0.7"), ("14", "1.4"), ("21", "2.1")]
    assert predict(clip("b.mkv", [16] * 3)) == 1


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="needs a PyAV that writes rotation")
def test_a_phone_held_upright(predict):
    assert predict(clip("a.mp4", [16] * 2, rotation=-90)) == 0
    assert column(OUT, "width", "height")[0] == ("48", "64")
    # A quarter turn clockwise takes the left edge to the top.
    assert read(OUT / "videos/a.json")["annotations"][0]["bbox"] == pytest.approx([16, 0, 16, 16], abs=1)


@pytest.mark.parametrize("bad", [0, 7])
def test_a_bad_frame_is_counted_and_passed_over(predict, bad, capsys):
    path = clip("a.avi", [16] * 10, codec="mjpeg")
    content = bytearray(path.read_bytes())
    start = list(re.finditer(rb"00dc(....)\xff\xd8", content, re.S))[bad]
    size = int.from_bytes(start[1], "little")
    content[start.end(1) : start.end(1) + size] = bytes(size)
    path.write_bytes(content)
    assert predict(path) == 0
    assert column(OUT, "frame", "seconds")[1:] == [(str(n), str(n / 10)) for n in range(10) if n != bad]
    assert rows(OUT)[0]["bad_frames"] == "1" and "a.avi (1)" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_clip_that_breaks_off_says_so(predict, name, capsys):
    path = clip(name, [16] * 40, codec="mjpeg")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    assert predict(path) == 1
    assert f"{name} breaks off" in capsys.readouterr().err
    assert 20 < len(rows(OUT)) < 35 and "breaks off" in rows(OUT)[0]["error"]


def test_whole_clips_are_not_called_broken(predict):
    clip("trimmed.mp4", [16] * 30, times=list(range(-2000, 1000, 100)))  # frames before 0 are kept but not shown
    clip("long-sound.mkv", [16] * 10, sound=3)
    clip("camcorder.mts", [16] * 10)
    assert predict(".") == 0
    assert [(row["frames"], row["error"]) for row in rows(OUT) if not row["frame"]] == [("10", "")] * 3
    assert {row["seconds"] for row in rows(OUT) if row["frame"] == "0"} == {"0.0"}


def test_what_is_no_video(predict, capsys):
    Path("a.mp4").write_text("notes")
    assert predict("a.mp4") == 1
    assert "a.mp4" in capsys.readouterr().err and not (OUT / "overlays/a.mp4").exists()


def test_an_interrupted_clip_leaves_nothing_half_done(predict):
    def interrupt():
        if RedFinder.seen == 25:
            raise KeyboardInterrupt

    RedFinder.before_each = interrupt
    assert predict(clip("a.mp4", [16] * 30)) == 130
    assert rows(OUT) == [] and not list((OUT / "overlays").iterdir())
    RedFinder.before_each = None
    assert (predict("a.mp4"), len(rows(OUT))) == (0, 31)


def test_a_failed_write_fails(predict, capsys):
    with av.open("a.avi", "w") as container:
        stream = container.add_stream("mjpeg", 10)
        stream.width, stream.height, stream.pix_fmt = 320, 240, "yuvj420p"
        for noise in np.random.default_rng(0).integers(0, 256, (12, 240, 320), np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise, format="gray")))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))
    try:
        status = predict("a.avi")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 1 and "cannot write out/overlays/a.mp4" in capsys.readouterr().err
    assert rows(OUT) == [] and not list((OUT / "overlays").iterdir())
