import platform
import resource

import pytest

from sparse_recover.heap import reusing_memory

SIZE = 80 << 20


def fresh_pages():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert len(b"x" * SIZE) == SIZE
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_large_blocks_are_reused():
    with reusing_memory(SIZE):
        fresh_pages()
        assert fresh_pages() < SIZE // resource.getpagesize() // 100
