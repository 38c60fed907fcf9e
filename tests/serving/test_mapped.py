import mmap

import numpy as np

from livefactors.serving.mapped import MappedArray


def test_rows_survive_growth_where_a_map_cannot_be_resized(monkeypatch):
    class Fixed(mmap.mmap):
        """As on macOS, from Python 3.15."""

        resize = property()

    monkeypatch.setattr(mmap, "mmap", Fixed)
    array = MappedArray(np.dtype(np.int64))
    array.rows()[0] = 7
    array.reserve(100_000)
    assert array.rows(100_000).tolist() == [7] + [0] * 99_999
