"""Work that threads share."""

import threading

import pytest

from nbcli.support.parallel import Workers


def test_a_slow_item_holds_up_no_other():
    last_is_done = threading.Event()

    def work(number):
        if number == 19:
            last_is_done.set()
        return number if number else last_is_done.wait(30)

    assert Workers(2).side_by_side(work, range(20)) == [True, *range(1, 20)]


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("zero_at", [0, 1, 5])
def test_an_error_on_any_thread_reaches_the_caller(jobs, zero_at):
    with pytest.raises(ZeroDivisionError):
        Workers(jobs).side_by_side(lambda number: 1 / (number - zero_at), range(6))
