import pytest
from mmengine.registry import DefaultScope


@pytest.fixture(autouse=True)
def scope():
    """These tests build parts directly, whichever library an earlier test left in charge."""
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield
