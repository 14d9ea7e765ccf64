"""What the files here share. Each is one rank of a job, and runs the cases that it is given."""

import contextlib
import sys

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def chosen():
    return [CASES[name] for name in sys.argv[1:] or CASES]


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind}")
