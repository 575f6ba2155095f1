import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ordinate import InputError
from ordinate.data.folds import deal
from ordinate.data.identifiers import is_identifier, refuse_identifier


@given(
    ranks=st.lists(st.integers(0, 3), min_size=1, max_size=60),
    count=st.integers(2, 6),
    seed=st.integers(0, 99),
)
def test_folds_share_out_every_level_evenly(ranks, count, seed):
    fold = deal(ranks := np.array(ranks), count, seed)
    for chosen in [ranks >= 0, *(ranks == rank for rank in range(4))]:
        assert np.ptp(np.bincount(fold[chosen], minlength=count)) <= 1


@pytest.mark.parametrize(("most", "rows"), [(10, 10), (19, 20), (30, 40), (500, 1000)])
def test_a_column_is_an_identifier_past_the_stated_limit(most, rows):
    refuse_identifier("name", most, rows)
    with pytest.raises(InputError, match="'name'"):
        refuse_identifier("name", most + 1, rows)


def test_only_a_telling_name_makes_numbers_an_identifier():
    frame = pd.DataFrame({"Patient ID": [1, 2], "height": [1, 2], "site id": [1, 1]})
    assert [is_identifier(column) for _, column in frame.items()] == [True, False, False]
