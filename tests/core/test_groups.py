import numpy as np

from mocrb.groups import first_of_each


def test_each_group_keeps_its_own_count_of_rows():
    first = first_of_each(np.array([0, 0, 0, 2, 3, 3]), np.array([2, 5, 0, 9]))
    assert first.tolist() == [True, True, False, False, True, True]
