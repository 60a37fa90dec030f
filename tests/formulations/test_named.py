"""The formulations with literal weights, against known answers and a conic solver."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pylops
import pytest
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

import sparse_recover as sr
from tests.dense import dense, random_array, read_only

M = [[1, 0, 1], [0, 1, 1]]
RUNNING_SUM = scipy.sparse.linalg.LinearOperator(
    (3, 3), np.cumsum, lambda r: np.cumsum(r[::-1])[::-1]
)
SKEW = [[-1, 2, -1], [0, 1, 0], [-2, -2, 2]]
STEP = [0.25, 0.25, 0.75, 0.75]


@pytest.mark.parametrize(
    ("formulation", "arguments", "options", "expected"),
    [
        (sr.basis_pursuit, (M, [3 + 4j, 3 + 4j]), {}, [0, 0, 3 + 4j]),
        (sr.basis_pursuit, (np.eye(2), [3e-5, 4e-5]), {"epsilon": 2**0.5 * 1e-5}, [2e-5, 3e-5]),
        (sr.basis_pursuit, (np.eye(3), [[1], [2], [3]]), {}, [1, 2, 3]),
        (sr.basis_pursuit, (np.diag([1, 1e-6]), [1, 5e-6]), {}, [1, 5]),
        (sr.lasso, ([[1 + 1j]], [2], 0), {"real": True}, [1]),
        (sr.lasso, ([[1 + 1j]], [2], 0), {}, [1 - 1j]),
        (sr.lasso, (RUNNING_SUM, [0, 2, 2], 1), {}, [0, 1.5, 0]),
        (sr.lasso, (np.eye(2), [0, 4], 1), {"transform": [[-1, 1]]}, [1, 3]),
        (sr.lasso, (np.diag([1, 1000]), [3, 2000], 1), {}, [2, 1.999999]),
        (sr.lasso, (np.eye(3), [3, -2, 2], 1), {"nonneg": True, "weights": [0, 1, 1]}, [3, 0, 1]),
        (sr.dantzig, (SKEW, [2, 3, 0]), {"bound": 1}, [-0.6, 0.8, 0]),
        (sr.tv_denoise, (np.uint8([0, 0, 200, 200]),), {"lam": 0.1}, [0.05, 0.05, 199.95, 199.95]),
        (sr.tv_denoise, ([0, 0, 1, 1],), {"lam": 0.5}, STEP),
        (sr.tv_denoise, ([0, 0, 1, 1],), {"epsilon": 0.5}, STEP),
        (sr.tv_denoise, ([0, 0, 1, 1],), {"radius": 0.5}, STEP),
    ],
)
def test_known_answers(formulation, arguments, options, expected):
    result = formulation(*arguments, tol=1e-8, **options)
    assert result.status == "optimal"
    assert np.iscomplexobj(result.x) == np.iscomplexobj(expected)
    np.testing.assert_allclose(result.x, expected, atol=1e-6 * min(np.abs(expected).max(), 1))


@pytest.mark.parametrize("solver", ["auto", "matrix-free", "SCS", "ECOS"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_every_solver_agrees_in_any_units(solver, scale):
    pursuit = sr.basis_pursuit(M, [scale, scale], solver=solver, tol=1e-8)
    np.testing.assert_allclose(pursuit.x, [0, 0, scale], rtol=1e-6)
    lasso = sr.lasso(np.eye(3), scale * np.array([3, -1, 0.5]), scale, solver=solver, tol=1e-8)
    np.testing.assert_allclose(lasso.x / scale, [2, 0, 0], rtol=1e-6)


def test_inconsistent_data_are_reported():
    with pytest.warns(sr.NotOptimalWarning, match="0.7071"):
        assert sr.basis_pursuit(np.ones((2, 2)), [1, 2], refit=True).status == "infeasible"


@pytest.mark.parametrize(
    ("complex", "real"), [(False, False), (True, False), (True, True)], ids=str
)
def test_dantzig_with_unequal_and_repeated_columns_agrees_with_a_conic_solver(complex, real):
    A = random_array((12, 20), complex) * np.geomspace(0.1, 10, 20)
    A[:, 3] = A[:, 15]
    y, bounds = random_array(12, complex, seed=1), 0.5 * np.linalg.norm(A, axis=0)
    x = cp.Variable(20, complex=complex and not real)
    correlations = A.conj().T @ (A @ x - y)
    fits = cp.abs(cp.real(correlations) if real else correlations) <= bounds
    expected = cp.Problem(cp.Minimize(cp.norm1(x)), [fits]).solve(cp.CLARABEL)
    result = sr.dantzig(A, y, bound=bounds, real=real, tol=1e-6)
    assert result.value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("isotropic", [True, False])
def test_tv_formulations_agree_with_a_conic_solver(isotropic):
    A, W = sr.Blur((6, 8), [[0.15, 0.7, 0.15]]), sr.Wavelet((6, 8), "haar", 1, undecimated=True)
    y, x = random_array((6, 8)), cp.Variable(48)
    differences = cp.reshape(dense(sr.Gradient((6, 8))) @ x, (2, 48), order="C")
    tv = cp.sum(cp.norm(differences, 2 if isotropic else 1, axis=0))
    residual, atoms = dense(A) @ x - y.ravel(), dense(W) @ dense(A).T
    options = {"isotropic": isotropic, "tol": 1e-6}
    for result, cost, constraints in [
        (sr.tv_recover(A, y, lam=0.1, **options), cp.sum_squares(residual) / 2 + 0.1 * tv, []),
        (sr.tv_recover(A, y, epsilon=4, **options), tv, [cp.norm(residual) <= 4]),
        (sr.tv_dantzig(y, W, A=A, bound=0.1, **options), tv, [cp.abs(atoms @ residual) <= 0.1]),
    ]:
        expected = cp.Problem(cp.Minimize(cost), constraints).solve(cp.CLARABEL)
        assert result.x.shape == (6, 8)
        assert result.value == pytest.approx(expected, rel=1e-5)


def test_phantom_from_22_lines():
    phantom = sr.shepp_logan(256)
    A = sr.Fourier(phantom.shape, sr.radial_mask(phantom.shape, 22))
    result = sr.tv_recover(A, A @ phantom, epsilon=0, real=True)
    assert result.status == "optimal"
    assert np.linalg.norm(result.x - phantom) < 1e-3 * np.linalg.norm(phantom)


def test_answers_published_with_tfocs(data_folder):
    data = np.load(data_folder / "tfocs_l1.npz")
    A = data["A"]
    results = [
        sr.basis_pursuit(A, data["bp_b"], tol=1e-7),
        sr.basis_pursuit(A, data["bp_nonneg_b"], nonneg=True, tol=1e-7),
        sr.basis_pursuit(A, data["bpdn_b"], epsilon=data["bpdn_EPS"], tol=1e-7),
        sr.lasso(A / np.linalg.norm(A, axis=0), data["lasso_b"], data["lasso_lambda"], tol=1e-7),
    ]
    published = [85.4106689, 153.7303556, 83.0555860, 6.5037690]
    np.testing.assert_allclose([result.value for result in results], published, rtol=1e-6)


@pytest.mark.parametrize(("name", "columns"), [("gasoline", 401), ("riboflavin", 4088)])
def test_dantzig_agrees_with_the_linear_program_on_measured_data(data_folder, name, columns):
    data = np.load(data_folder / f"{name}.npz")
    A, y = (data[key] - data[key].mean(axis=0, dtype=float) for key in "Xy")
    A, y = A / np.linalg.norm(A, axis=0), y.ravel()
    bound, rows = 0.05 * sr.lam_max(A, y), len(y)
    # The unknowns are x's two signs and the residual.
    correlate = scipy.sparse.hstack([scipy.sparse.csr_array((columns, 2 * columns)), A.T])
    program = scipy.optimize.linprog(
        np.r_[np.ones(2 * columns), np.zeros(rows)],
        scipy.sparse.vstack([correlate, -correlate]),
        np.full(2 * columns, bound),
        np.c_[A, -A, np.eye(rows)],
        y,
        [(0, None)] * (2 * columns) + [(None, None)] * rows,
    )
    assert sr.dantzig(A, y, bound=bound).value == pytest.approx(program.fun, rel=1e-6)


@pytest.mark.parametrize(
    ("hold_A", "hold_y"),
    [
        (np.ndarray.tolist, np.ndarray.tolist),
        (pd.DataFrame, pd.Series),
        (np.asfortranarray, pd.DataFrame),
        (lambda A: A.astype(">f8"), lambda y: y.astype(">f4")),
        (lambda A: A.astype(np.float32), lambda y: y.astype(np.int16)[:, None]),
        (read_only, read_only),
        (scipy.sparse.coo_matrix, np.array),
        (pylops.MatrixMult, np.array),
    ],
)
@pytest.mark.parametrize("formulation", [sr.basis_pursuit, sr.lasso, sr.dantzig])
def test_data_as_users_hold_them(formulation, hold_A, hold_y):
    A = np.round(10 * random_array((15, 24)))
    y = A[:, :2].sum(axis=1) + np.round(3 * random_array(15, seed=1))
    result = formulation(hold_A(A), hold_y(y))
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, formulation(A, y).x, atol=1e-7)


def test_the_unknowns_shape_and_type():
    A, y, W = random_array((6, 16)), random_array(6), sr.Wavelet((4, 4), "haar")
    assert sr.lasso(A, y, 1, transform=W).x.shape == (4, 4)
    assert sr.dantzig(A, y, shape=(2, 8)).x.shape == (2, 8)
    assert sr.tv_recover(A, y, lam=1, shape=(4, 4)).x.shape == (4, 4)
    F, C = sr.Fourier((16, 16), sr.uniform_mask((16, 16), 0.5)), sr.Curvelet((16, 16))
    k = F @ sr.shepp_logan(16)
    assert sr.lasso(F, k, 0.1).x.dtype == complex
    assert sr.lasso(F, k, 0.1, nonneg=True).x.min() == 0
    assert sr.lasso(F, k, 0.1, transform=C).x.dtype == float
    assert sr.lasso(C.H, sr.shepp_logan(16), 0.1).x.dtype == complex


WRONG_ADJOINT = scipy.sparse.linalg.LinearOperator((3, 3), np.cumsum, np.cumsum)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sr.lasso(M, [1, 2, 3], 1), r"y has shape \(3,\)"),
        (lambda: sr.lasso(M, [1, np.nan], 1), "y contains NaN"),
        (lambda: sr.lasso([[1, np.inf]], [1], 1), "A contains NaN or infinity"),
        (lambda: sr.lasso(M, [1, 1], -1), "lam must be"),
        (lambda: sr.lasso(M, [1, 1], 1, weights=[1, -1, 1]), "weights must not be negative"),
        (lambda: sr.lasso(M, [1, 1], 1, weights=[1, 1]), "weights has shape"),
        (lambda: sr.lasso(M, [1, 1], 1, sigma=1), "lam and sigma"),
        (lambda: sr.lasso(M, [1, 1], 1, select="cv"), "lam and select"),
        (lambda: sr.lasso(M, [1, 1], select="aic"), "select must be one of"),
        (lambda: sr.lasso(M, [1, 1], sigma="mad"), "sigma must be one of"),
        (lambda: sr.lasso(M, [1, 1], sigma=[1, 0]), "sigma must be positive"),
        (lambda: sr.lasso(M, [1, 1], sigma=[1, 1, 1]), "sigma has shape"),
        (lambda: sr.lasso(M, [np.nan, 1], sigma=[1, np.inf]), "y contains NaN"),
        (lambda: sr.lasso([[1, 2]], [1], select="cv"), "1 sample"),
        (lambda: sr.lasso(M, [1, 1], 1, transform=sr.Wavelet(4)), "transform takes shape"),
        (lambda: sr.lasso(M, [1, 1], 1, transform=[[1, -1, 0]], refit=True), "orthonormal"),
        (lambda: sr.lasso(WRONG_ADJOINT, [1, 1, 1], 1), "adjoint of A is wrong"),
        (lambda: sr.basis_pursuit(M, [1, 1], epsilon=-1), "epsilon must be"),
        (lambda: sr.dantzig(M, [1, 1], bound=[1, 1]), "bound has shape"),
        (lambda: sr.tv_recover(M, [1, 1], lam=1), "Pass shape="),
        (lambda: sr.tv_recover(M, [1, 1], lam=1, shape=(2, 2)), "has 3 columns"),
        (lambda: sr.tv_denoise([0, 1], lam=1, radius=1), "lam and radius"),
        (lambda: sr.tv_denoise([0, 1], select="universal"), "ℓ1"),
        (lambda: sr.tv_denoise(1), "y is a scalar"),
        (lambda: sr.tv_dantzig(np.ones((4, 8)), sr.Wavelet((8, 4))), "transform takes shape"),
        (lambda: sr.lasso_path(M, [1, 1], [1, -1]), "lams must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda A: 2 * sr.operator(A),
        lambda A: 2 * pylops.MatrixMult(A),
        lambda A: sr.operator(A.T).H,
        lambda A: sr.operator(scipy.sparse.linalg.aslinearoperator(A)),
    ],
)
def test_tv_asks_for_the_shape_behind_a_wrapped_matrix(wrap):
    with pytest.raises(ValueError, match="Pass shape="):
        sr.tv_recover(wrap(random_array((8, 12))), random_array(8), lam=0.1)


def test_denoising_within_a_budget_can_be_kept_real():
    y = random_array(30, complex=True)
    expected = sr.tv_denoise(y.real, radius=1, tol=1e-8).x
    assert sr.tv_denoise(y, radius=1, real=True, tol=1e-8).x == pytest.approx(expected, abs=1e-3)


def test_dantzig_bounds_are_exact_for_a_complex_matrix_on_a_real_unknown():
    A = random_array((300, 300), complex=True)
    bounds = sr.dantzig(A, np.zeros(300), sigma=1, real=True).chosen["bound"]
    assert np.ptp(bounds / np.linalg.norm(A, axis=0)) < 1e-12


def test_refit_takes_an_orthogonal_matrix_as_its_transform():
    rng = np.random.default_rng(0)
    Q, A = np.linalg.qr(rng.standard_normal((60, 60)))[0], rng.standard_normal((40, 60))
    truth = [3, -2, 1] @ Q[:3]
    result = sr.lasso(A, A @ truth, 1.0, transform=2 * Q, refit=True)
    np.testing.assert_allclose(result.x, truth, atol=1e-3)


@pytest.mark.parametrize(
    "join", [sr.stack, lambda A, B: A + B, lambda A, _: A @ sr.Diagonal(np.arange(1.0, 10))]
)
def test_variation_through_joined_bare_matrices_needs_a_shape(join):
    A = join(sr.operator(np.eye(9)), sr.operator(np.tri(9)))
    with pytest.raises(ValueError, match="bare matrix"):
        sr.tv_recover(A, np.ones(A.shape[0]), lam=1)


def test_a_flat_image_is_denoised_within_a_radius():
    y = np.arange(12.0) ** 2
    flat, shaped = (
        sr.tv_denoise(y, radius=9, shape=(3, 4)),
        sr.tv_denoise(y.reshape(3, 4), radius=9),
    )
    np.testing.assert_allclose(flat.x, shaped.x)
