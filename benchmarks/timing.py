"""Timing shared by the benchmarks."""

import time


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
