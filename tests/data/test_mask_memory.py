import os

import numpy as np
from helpers import blob, save
from hypothesis import given
from hypothesis import strategies as st

from mmcamo.data.formats import mask_memory
from mmcamo.data.formats.mask_files import load_mask


@given(st.lists(st.integers(0, 255), min_size=1, max_size=3), st.integers(1, 19), st.integers(1, 19), st.booleans())
def test_a_remembered_mask_is_the_decoded_one(tmp_path_factory, greys, height, width, with_black):
    pixels = np.random.default_rng(0).choice([*greys, 0] if with_black else greys, (height, width)).astype(np.uint8)
    path, memory = save(tmp_path_factory.mktemp("mask") / "a.png", pixels), mask_memory.MaskMemory()
    memory.load(path)
    again, decoded = memory.load(path), load_mask(path)
    np.testing.assert_array_equal(again.values, pixels, strict=True)
    assert again._replace(values=None) == decoded._replace(values=None)
    assert bool(memory.kept) == (len(set(pixels.flat) - {0}) <= 1)


def test_a_replaced_mask_is_decoded_again_and_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(mask_memory, "_MOST_BYTES", 1)
    path, memory = save(tmp_path / "a.bmp", blob() * np.uint8(255)), mask_memory.MaskMemory()
    memory.load(path)
    status = path.stat()
    save(tmp_path / "b.bmp", blob() * np.uint8(200)).replace(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert memory.load(path).values.max() == 200
    assert len(memory.kept) == 1
