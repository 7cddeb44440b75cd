import numpy  # noqa: F401 - loads BLAS
from threadpoolctl import threadpool_info, threadpool_limits

from napari_usseg.base.threads import _SerialBlas


def thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_last_user_to_leave_gives_blas_its_threads_back():
    serial = _SerialBlas()
    with threadpool_limits(2, "blas"):
        before = thread_counts()
        with serial:
            with serial:
                assert thread_counts() == {1}
            assert thread_counts() == {1}
        assert thread_counts() == before
