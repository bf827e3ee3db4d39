import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from mmcamo.support.cache import DiskCache

CONTENT = memoryview(bytes(range(250)) * 40)
ENTRY_SIZE = len(CONTENT) + 12  # with the description "null"


def name(number):
    return f"{number:040x}.features"


def numbers_in(folder):
    return sorted(int(path.stem, 16) for path in folder.glob("0*.features"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:3],
        lambda content: content[:5000],
        lambda content: bytes(len(content)),
        lambda content: content[:4096] + bytes(4096) + content[8192:],
    ],
)
def test_a_damaged_entry_is_absent_until_it_is_saved_again(tmp_path, damage):
    cache = DiskCache(tmp_path, ENTRY_SIZE + 10)
    cache.save(name(1), CONTENT, [1, "a"])
    (tmp_path / name(1)).write_bytes(damage((tmp_path / name(1)).read_bytes()))
    assert cache.load(name(1)) is None
    assert cache.save(name(1), CONTENT, [1, "a"])
    content, description = cache.load(name(1))
    assert (content.tobytes(), description) == (CONTENT, [1, "a"])


def test_only_the_oldest_unused_entries_make_room(tmp_path):
    (tmp_path / "my.features").write_text("a person's file")
    for number in range(4):
        DiskCache(tmp_path, 10**6).save(name(number), CONTENT, None)
        os.utime(tmp_path / name(number), (number, number))
    cache = DiskCache(tmp_path, 4 * ENTRY_SIZE)
    DiskCache(tmp_path, 10**6).load(name(0))  # by another run
    assert cache.save(name(4), CONTENT, None)
    assert numbers_in(tmp_path) == [0, 2, 3, 4]
    assert [cache.save(name(number), CONTENT, None) for number in (5, 6, 7)] == [True, True, False]
    assert numbers_in(tmp_path) == [0, 4, 5, 6] and (tmp_path / "my.features").exists()


def test_the_limit_holds_for_all_writers_together(tmp_path):
    caches = [DiskCache(tmp_path, 10 * ENTRY_SIZE) for _ in range(4)]

    def fill(index):
        return sum(caches[index].save(name(100 * index + number), CONTENT, None) for number in range(10))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(fill, range(4))) == len(numbers_in(tmp_path)) == 10


def test_a_full_disk_leaves_nothing_behind(tmp_path):
    cache = DiskCache(tmp_path, 10**6)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        saved = cache.save(name(1), CONTENT, None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not saved and not list(tmp_path.glob("0*"))


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    cache = DiskCache(tmp_path / "file/cache", 10**6)
    assert not cache.is_writable and not cache.save(name(1), CONTENT, None) and cache.load(name(1)) is None
