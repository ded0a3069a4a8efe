import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.kit import SharedList, pack

items = st.lists(
    st.one_of(st.text(st.characters()), st.binary(), st.dictionaries(st.text(), st.integers()))
)


@given(items, st.integers(-12, 12), st.slices(12))
def test_shared_list_behaves_like_a_list(plain, index, span):
    shared = SharedList(iter(plain))
    assert (len(shared), list(shared), shared[span]) == (len(plain), plain, plain[span])
    assert list(pickle.loads(pickle.dumps(shared))) == plain
    if -len(plain) <= index < len(plain):
        assert shared[np.int64(index)] == plain[index]
    else:
        with pytest.raises(IndexError):
            shared[index]


@pytest.mark.parametrize("arrays", [[np.ones(3)], [np.ones(3), np.ones(4)]])
def test_a_failed_pack_leaves_the_old_file(arrays):
    path = pack(Path("all.npy"), [np.zeros(2)], 1, "f4")
    with pytest.raises(ValueError):
        pack(path, arrays, 2, "f4")
    assert np.load(path).tolist() == [[0, 0]]
    assert list(Path().iterdir()) == [path]
