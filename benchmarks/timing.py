"""Timing shared by the benchmarks."""

import time
import tracemalloc


def best_times(contenders, rounds=9, seconds=0.03):
    """The best mean time of each callable. Rounds take turns, so that drift hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, call in contenders.items():
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds or not calls:
                call()
                calls += 1
            best[name] = min(best[name], elapsed / calls)
    return best


def peak_bytes(call):
    """The most that Python and NumPy hold during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
