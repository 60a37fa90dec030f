"""Recover signals and images from few or noisy measurements."""

from sparse_recover import start_up

with start_up.collector_paused():
    from sparse_recover import oracle as oracle
    from sparse_recover import plot as plot
    from sparse_recover.estimators import *  # noqa: F403
    from sparse_recover.estimators.adaptive import *  # noqa: F403
    from sparse_recover.formulations import *  # noqa: F403
    from sparse_recover.modeling import *  # noqa: F403
    from sparse_recover.operators import *  # noqa: F403
    from sparse_recover.synthetic import *  # noqa: F403
    from sparse_recover.threads import set_threads as set_threads
