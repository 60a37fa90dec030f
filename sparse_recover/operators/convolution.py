"""Two ways to keep the outputs of a convolution that see no boundary.

Both work on arrays of one `shape`. `forward` leaves output i, which depends on inputs i to
i + kernel.shape − 1, at index i; other entries are meaningless. `backward` is its adjoint, for
input that is zero at those other entries.
"""

import functools
import math

import numpy as np
import scipy.fft

from sparse_recover.arrays import Array, BothPrecisions, Shape, is_complex, real_view
from sparse_recover.kernels import kernel
from sparse_recover.lanes import pointer
from sparse_recover.operators.fourier import fft_options
from sparse_recover.operators.runs import sum_runs
from sparse_recover.threads import run_split

# Costs per sample, in multiply-adds: of a pass over memory, and of an FFT pair per factor of two.
_PASS_COST = 10
_FFT_COST = 15
# The relative error that rounding leaves in a kernel computed from a formula.
ROUNDING = 1e-14


class DirectConvolution:
    """Sums of shifted copies of the flattened array, a pass for each factor of a real kernel."""

    def __init__(self, shape: Shape, weights: Array) -> None:
        self.shape = shape
        self._passes = []
        for factor in min([weights], _separated(weights), key=_cost_of_passes):
            taps = np.flip(factor)
            offsets = np.ravel_multi_index(np.nonzero(taps), shape)
            self._passes.append((offsets, BothPrecisions(taps[taps != 0])))

    @staticmethod
    def cost(shape: Shape, weights: Array) -> float:
        if is_complex(weights):
            return math.inf
        return math.prod(shape) * min(map(_cost_of_passes, ([weights], _separated(weights))))

    def forward(self, x: Array) -> Array:
        return self._run(x, 1)

    def backward(self, y: Array) -> Array:
        return self._run(y, -1)

    def _run(self, x: Array, direction: int) -> Array:
        step = direction * (2 if is_complex(x) else 1)
        for offsets, taps in self._passes:
            source, x = real_view(x), np.empty_like(x)
            work = source.size * (1 + offsets.size / _PASS_COST)
            arguments = (source, step * offsets, taps.like(x), real_view(x))
            run_split(_add_shifts, source.size, work, *arguments)
        return x


class FourierConvolution:
    """A product of spectra. Every output is meaningful: the convolution is periodic."""

    def __init__(self, shape: Shape, weights: Array, origin: Shape) -> None:
        self.shape = shape
        self._weights, self._origin = weights, origin
        self._responses: dict[tuple[bool, bool], BothPrecisions] = {}

    @staticmethod
    def cost(shape: Shape) -> float:
        # Sides with a large prime factor take a slower algorithm.
        bits = (math.log2(n) * (1 if scipy.fft.next_fast_len(n) == n else 3) for n in shape)
        return math.prod(shape) * (_PASS_COST + _FFT_COST * sum(bits))

    def forward(self, x: Array) -> Array:
        return self._filter(x, is_adjoint=False)

    def backward(self, y: Array) -> Array:
        return self._filter(y, is_adjoint=True)

    def _filter(self, x: Array, is_adjoint: bool) -> Array:
        options, is_real = fft_options(x), not (is_complex(x) or is_complex(self._weights))
        spectrum = (scipy.fft.rfftn if is_real else scipy.fft.fftn)(x, **options)
        spectrum *= self._response(is_real, is_adjoint).like(x)
        inverse = scipy.fft.irfftn if is_real else scipy.fft.ifftn
        return inverse(spectrum, self.shape, overwrite_x=True, **options)

    def _response(self, is_half: bool, is_adjoint: bool) -> BothPrecisions:
        if (is_half, is_adjoint) not in self._responses:
            if is_adjoint:
                response = self._response(is_half, False).like(self._weights).conj()
            else:
                response = frequency_response(self._weights, self.shape, self._origin, is_half)
            self._responses[is_half, is_adjoint] = BothPrecisions(response)
        return self._responses[is_half, is_adjoint]


def frequency_response(weights: Array, shape: Shape, origin: Shape, is_half: bool = False) -> Array:
    """The DFT of a kernel wrapped around `shape`, with its entry `origin` at index 0.

    The half is that of a real transform.
    """
    for axis in reversed(range(len(shape))):
        weights = response_along(weights, axis, shape[axis], origin[axis])
        weights = weights[..., : shape[-1] // 2 + 1] if is_half else weights
    return np.ascontiguousarray(weights)


def response_along(weights: Array, axis: int, side: int, origin: int) -> Array:
    wrapped = np.zeros((*weights.shape[:axis], side, *weights.shape[axis + 1 :]), weights.dtype)
    lags = (np.arange(weights.shape[axis]) - origin) % side
    np.add.at(wrapped.swapaxes(0, axis), lags, weights.swapaxes(0, axis))
    return scipy.fft.fft(wrapped, axis=axis, overwrite_x=True)


def _separated(weights: Array) -> list[Array]:
    """One factor per axis if the kernel is their product, or else the kernel alone."""
    peak = np.unravel_index(abs(weights).argmax(), weights.shape)
    through = [slice(index, index + 1) for index in peak]
    first, *others = (
        weights[(*through[:axis], slice(None), *through[axis + 1 :])] for axis in range(len(peak))
    )
    factors = [first, *(line / weights[peak] for line in others if line.size > 1)]
    error = abs(functools.reduce(np.multiply, factors) - weights).max()
    return factors if error <= ROUNDING * abs(weights[peak]) else [weights]


def _cost_of_passes(factors: list[Array]) -> int:
    return sum(_PASS_COST + int(np.count_nonzero(factor)) for factor in factors)


@kernel
def _add_shifts(start: int, stop: int, x: Array, offsets: Array, taps: Array, out: Array) -> None:
    """out[j] = Σ taps[t] · x[j + offsets[t]], with x zero beyond its ends."""
    first = min(max(start, -offsets.min()), stop)
    last = max(min(stop, x.size - offsets.max()), first)
    sum_runs(pointer(out) + first, last - first, pointer(x) + first, offsets, taps, True)
    for begin, end in ((start, first), (last, stop)):
        out[begin:end] = 0
        for t in range(taps.size):
            low, high = max(begin, -offsets[t]), min(end, x.size - offsets[t])
            part, source, tap = out[low:], x[low + offsets[t] :], taps[t]
            for j in range(high - low):
                part[j] += tap * source[j]
