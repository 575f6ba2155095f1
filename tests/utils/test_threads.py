import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ordinate._utils.threads import single_threaded_blas


@pytest.mark.parametrize("main_is_first", [True, False])
def test_overlapping_fits_leave_blas_as_they_found_it(main_is_first):
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with single_threaded_blas():
            entered.set()
            may_leave.wait()

    with threadpool_limits(2, "blas"):
        before, thread = threadpool_info(), threading.Thread(target=other)
        if not main_is_first:
            thread.start()
            entered.wait()
        with single_threaded_blas():
            if main_is_first:
                thread.start()
                entered.wait()
            else:
                may_leave.set()
                thread.join()
        may_leave.set()
        thread.join()
        assert threadpool_info() == before
