from ordinate import FrankHall, OrdinalBoosting, OrdinalEnsemble, OrdinalMLP

BUILT_IN = {
    "boosting": OrdinalBoosting,
    "mlp": OrdinalMLP,
    "ensemble": OrdinalEnsemble,
    "frank-hall": FrankHall,
}
