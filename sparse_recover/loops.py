"""Vector loops for other kernels to call. BLAS would wake its threads for each one."""

from numba.extending import register_jitable

from sparse_recover.arrays import Array


@register_jitable
def dot(a: Array, b: Array) -> float:
    """The inner product over the length of `a`."""
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@register_jitable
def absolute_sum(a: Array) -> float:
    total = 0.0
    for j in range(a.size):
        total += abs(a[j])
    return total


@register_jitable
def add_multiple(out: Array, factor: float, a: Array) -> None:
    for j in range(out.size):
        out[j] += factor * a[j]


@register_jitable
def add_rows(out: Array, sign: float, matrix: Array, rows: Array, factors: Array) -> None:
    """out += sign · Σ factors[i] · matrix[rows[i]], four rows to each pass over `out`."""
    whole = rows.size - rows.size % 4
    for i in range(0, whole, 4):
        a, b = matrix[rows[i]], matrix[rows[i + 1]]
        c, d = matrix[rows[i + 2]], matrix[rows[i + 3]]
        p, q, r, s = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(out.size):
            out[j] += sign * (p * a[j] + q * b[j] + r * c[j] + s * d[j])
    for i in range(whole, rows.size):
        add_multiple(out, sign * factors[i], matrix[rows[i]])


@register_jitable
def multiply(matrix: Array, vector: Array, out: Array) -> None:
    """out = the leading block of `matrix` times `vector`, four rows to each pass."""
    whole = out.size - out.size % 4
    for i in range(0, whole, 4):
        a, b, c, d = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        p = q = r = s = 0.0
        for j in range(vector.size):
            p, q = p + a[j] * vector[j], q + b[j] * vector[j]
            r, s = r + c[j] * vector[j], s + d[j] * vector[j]
        out[i], out[i + 1], out[i + 2], out[i + 3] = p, q, r, s
    for i in range(whole, out.size):
        out[i] = dot(vector, matrix[i])
