"""Objects that tests send to worker processes, which must be able to import them."""

import functools
import os
import uuid

import scipy.sparse.linalg


class Recorded(scipy.sparse.linalg.LinearOperator):
    """An operator that leaves a file, named for the process, each time it is unpickled."""

    def __init__(self, inner, folder):
        super().__init__(inner.dtype, inner.shape)
        self.inner, self.folder = inner, folder

    def _matvec(self, x):
        return self.inner @ x

    def _rmatvec(self, y):
        return self.inner.H @ y

    def __reduce__(self):
        return _arrive, (self.inner, self.folder)


def _arrive(inner, folder):
    (folder / f"{os.getpid()} {uuid.uuid4()}").touch()
    return Recorded(inner, folder)


def crash_once(marker):
    """A callback that kills the first worker to call it."""
    return functools.partial(_crash, marker, os.getpid())


def _crash(marker, sender, _):
    assert os.getpid() != sender
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    os._exit(1)


class OddError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def fail_oddly_at_zero(item):
    if item == 0:
        raise OddError(1, 2)
    return item
