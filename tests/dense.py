"""Dense linear algebra that the tests check operators against."""

import pickle

import numpy as np
import scipy.fft


def random_array(shape, complex=False, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if complex else values


def dense(op):
    """The matrix of an operator on real input, a column at a time."""
    return np.array([op @ unit for unit in np.eye(op.shape[1])]).reshape(op.shape[1], -1).T


def dense_spectrum(spectrum, size):
    """The matrix that a Spectrum stands for."""
    rotation = np.eye(size) if spectrum.rotation is None else dense(spectrum.rotation)
    values = spectrum.values
    if spectrum.basis != "identity":
        transform = {"fft": scipy.fft.fftn, "dct": scipy.fft.dctn}[spectrum.basis]
        columns = [transform(c.reshape(values.shape), norm="ortho").ravel() for c in rotation.T]
        rotation = np.array(columns).T
    return rotation.conj().T @ (values.reshape(-1, 1) * rotation)


def check_operator(op, tolerance=1e-12):
    """Assert all that an operator promises: adjoint, precision, structure, norm and pickling."""
    for complex_input in [False] if op.real_input else [False, True]:
        x = random_array(op.dims, complex_input)
        x.flags.writeable = False
        image = op @ x
        assert image.shape == op.dimsd
        y = random_array(op.dimsd, np.iscomplexobj(image), seed=1)
        y.flags.writeable = False
        back = op.H @ y
        scale = np.linalg.norm(image) * np.linalg.norm(y) + 1e-300
        assert abs(np.vdot(y, image).real - np.vdot(back, x).real) <= tolerance * scale
        single = op @ x.astype(np.complex64 if complex_input else np.float32)
        assert single.real.dtype == np.float32
        assert np.linalg.norm(single - image) <= 1e-4 * np.linalg.norm(image)
        assert np.linalg.norm(image) <= op.norm * np.linalg.norm(x) * (1 + 1e-9)
        if op.column_gain is not None:
            np.testing.assert_allclose(op.H @ image, op.column_gain * x, atol=100 * tolerance)
        if op.row_gain is not None:
            np.testing.assert_allclose(op @ back, op.row_gain * y, atol=100 * tolerance)
        if op.spectrum is not None and op.shape[1] <= 300 and (op.clinear or op.real_input):
            expected = dense_spectrum(op.spectrum, op.shape[1]) @ x.ravel()
            expected = expected.real if op.real_input else expected
            np.testing.assert_allclose((op.H @ image).ravel(), expected, atol=1e3 * tolerance)
        np.testing.assert_allclose(pickle.loads(pickle.dumps(op)) @ x, image, atol=tolerance)


def read_only(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    return frozen
