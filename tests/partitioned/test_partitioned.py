"""On a real cluster of two processes, on loopback."""

import json
import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from tables import all_estimates, jobs, simulate, survey

import ordinate
from ordinate import InputError, OrdinalBoosting, OrdinalRegression, OrdinateWarning, metrics
from ordinate.cli import main
from ordinate.solver.partitioned_rows import PartitionedRows

pytestmark = pytest.mark.xdist_group("cluster")

# Sorted, so that every partition lacks some levels and categories.
DATA = survey.assign(
    w=survey.tv_news // 2, year=2015 + survey.tv_news, vote=survey.vote.astype(str)
).sort_values(["party", "education"], ignore_index=True)
LAZY = dd.from_pandas(DATA, 6)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def assert_same_fit(partitioned, whole):
    pd.testing.assert_frame_equal(
        all_estimates(partitioned).iloc[:, :2], all_estimates(whole).iloc[:, :2], rtol=0, atol=1e-8
    )
    assert partitioned.loglik_ == pytest.approx(whole.loglik_, abs=1e-8)
    pd.testing.assert_frame_equal(partitioned.coefficients(), whole.coefficients(), rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("age + education + vote", {"frequency_weights": "w"}),
        (
            "bs(age, df=5) + cr(income, df=3) + C(ideology) + scale(tv_news) * vote + offset(age / 50)",
            {"link": "probit"},
        ),
        (
            "ideology + vote",
            {"cluster": "income", "sampling_weights": "w", "nominal": "~ vote", "scale": "~ age"},
        ),
        ("ideology", {"scale": "~ year"}),
        ("ideology + vote", {"cluster": "education"}),
        ("ideology", {"family": "adjacent", "sampling_weights": "w"}),
        ("ideology + age", {"alpha": 0.01, "l1_ratio": 0.5}),
    ],
)
def test_formulas_give_the_in_memory_answer(terms, options):
    assert_same_fit(*(ordinate.fit(f"party ~ {terms}", data, **options) for data in (LAZY, DATA)))


def test_empty_partitions_and_missing_values():
    lazy, whole = (
        data[data.party > "leans Democrat"].assign(age=lambda d: d.age.where(d.age > 25))
        for data in (LAZY, DATA)
    )
    with pytest.warns(OrdinateWarning):
        models = [ordinate.fit("party ~ age + vote", data) for data in (lazy, whole)]
    assert_same_fit(*models)
    assert models[0].summary().facts["Rows"] == models[1].summary().facts["Rows"]


def test_arrays_in_few_passes(monkeypatch):
    X, y = simulate(120_000, 5)
    weight, passes, total = np.arange(len(y)) % 3, [], PartitionedRows.total
    monkeypatch.setattr(
        PartitionedRows, "total", lambda self, *a: (passes.append(len(self.parts) > 1), total(self, *a))[1]
    )
    model = OrdinalRegression().fit(da.from_array(X, (25_000, 2)), da.from_array(y, 50_000), weight)
    assert_same_fit(model, OrdinalRegression().fit(X, y, weight))
    assert sum(passes) <= 6
    assert_allclose(model.predict_proba(da.from_array(X, 25_000)).compute(), model.predict_proba(X))


def test_a_worker_that_dies_in_mid_fit_changes_nothing(client, monkeypatch):
    calls, total = [], PartitionedRows.total

    def kill_a_worker_on_the_second_pass(self, function, margins=2):
        calls.append(len(self.parts) > 1)
        if calls[-1] and sum(calls) == 1:
            victim = next(iter(before.values()))
            return total(self, lambda rows: os._exit(1) if os.getpid() == victim else function(rows), margins)
        return total(self, function, margins)

    before = client.run(os.getpid)
    monkeypatch.setattr(PartitionedRows, "total", kill_a_worker_on_the_second_pass)
    assert_same_fit(*(ordinate.fit("party ~ ideology + education", data) for data in (LAZY, DATA)))
    assert not set(before.values()) <= set(client.run(os.getpid, on_error="ignore").values())
    client.wait_for_workers(2)


@pytest.mark.parametrize("kind", ["formula", "mixed", "estimator", "boosting"])
def test_predictions_are_lazy_and_metrics_add_up(kind):
    columns = ["ideology", "vote", "income"]
    model = {
        "formula": lambda: ordinate.fit("party ~ ideology + vote", DATA),
        "mixed": lambda: ordinate.fit("party ~ ideology + (1 | income)", DATA),
        "estimator": lambda: OrdinalRegression().fit(LAZY[columns], LAZY.party),
        "boosting": lambda: OrdinalBoosting(n_estimators=20).fit(DATA[columns], DATA.party),
    }[kind]()
    lazy, whole, labels = (
        model.predict_distribution(LAZY[columns]),
        model.predict_distribution(DATA[columns]),
        model.predict(LAZY[columns]),
    )
    assert (labels.npartitions, lazy.pmf.numblocks[0]) == (6, 6)
    assert labels.compute().tolist() == whole.median().tolist()
    for metric in (metrics.ranked_probability_score, metrics.log_loss, metrics.quadratic_kappa):
        assert metric(LAZY.party, lazy, sample_weight=LAZY.w) == pytest.approx(
            metric(DATA.party, whole, sample_weight=DATA.w)
        )
    assert metrics.spearman(LAZY.party, labels) == pytest.approx(metrics.spearman(DATA.party, whole))


@pytest.mark.parametrize(
    "call",
    [
        lambda: ordinate.fit("party ~ age + (1 | income)", LAZY),
        lambda: OrdinalBoosting().fit(LAZY[["age"]], LAZY.party),
        lambda: OrdinalRegression().fit(DATA[["age"]], LAZY.party),
        lambda: ordinate.fit("party ~ age", DATA).marginal_effects(data=LAZY),
        lambda: metrics.concordance(LAZY.party, ordinate.fit("party ~ age", DATA).predict_distribution(LAZY)),
    ],
)
def test_what_cannot_run_on_partitions_says_so(call):
    with pytest.raises(InputError, match="partitions"):
        call()


@pytest.mark.parametrize("how", ["folder", "glob on a scheduler"])
def test_the_command_on_many_files(client, how, tmp_path, capfd):
    data = jobs[["duration", "day", "hour"]].sort_values(["duration", "day"])
    for place in range(11):
        part = data[place * 400 : place * 400 + 400]
        if how == "folder":
            part.to_parquet(tmp_path / f"part{place}.parquet")
        else:
            part.assign(day=part.day.str.upper() if place == 3 else part.day).to_csv(
                tmp_path / f"part{place}.csv", index=False
            )
    source = (
        [str(tmp_path)] if how == "folder" else [f"{tmp_path}/*.csv", "--scheduler", client.scheduler.address]
    )
    model, whole = str(tmp_path / "m.ord"), ordinate.fit("duration ~ day + hour", data)
    assert (
        main(
            [
                "fit",
                *source,
                "--target",
                "duration",
                "--levels",
                "very fast,fast,moderate,long",
                "--save",
                model,
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capfd.readouterr().out)["loglik"] == pytest.approx(whole.loglik_, abs=1e-8)
    assert main(["predict", model, *source]) == 0
    assert_allclose(
        [float(line.split(",")[1]) for line in capfd.readouterr().out.splitlines()[1:]],
        whole.predict_distribution(data).pmf[:, 0],
    )


def test_a_folder_as_tools_leave_it(client, tmp_path, capfd):
    data = jobs[["duration", "day", "hour"]]
    data.to_parquet(tmp_path, partition_cols=["day"])
    (tmp_path / ".checkpoints").mkdir()
    data.to_parquet(tmp_path / ".checkpoints" / "old.parquet")
    (tmp_path / "README.txt").write_text("Jobs, by day.")
    (tmp_path / "a.csv").write_text("duration,day,hour\n")
    assert (
        main(
            ["fit", str(tmp_path), "--target", "duration", "--scheduler", client.scheduler.address, "--json"]
        )
        == 0
    )
    assert json.loads(capfd.readouterr().out)["loglik"] == pytest.approx(
        ordinate.fit("duration ~ .", data).loglik_
    )


@pytest.mark.parametrize("columns", [["age", "ideology"], ["age", "vote"]])
def test_the_estimator_gives_the_in_memory_summary(columns):
    lazy, whole = (
        OrdinalRegression().fit(data[columns], data.party, data.w, data.income / 9) for data in (LAZY, DATA)
    )
    assert_same_fit(lazy, whole)
    assert lazy.summary().facts["Rows"] == whole.summary().facts["Rows"]
    assert_allclose(lazy.predict_proba(DATA, offset=DATA.w), whole.predict_proba(DATA, offset=DATA.w))


def test_the_estimator_refuses_missing_labels_and_features_on_partitions():
    with pytest.raises(InputError, match="missing"):
        OrdinalRegression().fit(LAZY[["age"]], LAZY.ideology.where(LAZY.age > 20))
    with pytest.raises(InputError, match="'age'"):
        OrdinalRegression().fit(LAZY[["age"]].where(LAZY.age > 20), LAZY.ideology)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_files_as_dask_reads_them_give_memorys_answer_row_for_row(kind, tmp_path):
    data, columns = jobs.assign(duration=jobs.duration.cat.codes), ["hour", "compounds", "day"]
    for place in range(9):
        getattr(data[place * 490 : place * 490 + 490], f"to_{kind}")(
            tmp_path / f"{place}.{kind}", index=False
        )
    lazy = getattr(dd, f"read_{kind}")(f"{tmp_path}/*.{kind}")
    model, whole = (OrdinalRegression().fit(frame[columns], frame.duration) for frame in (lazy, data))
    assert_same_fit(model, whole)
    dist = model.predict_distribution(lazy[columns])
    joined = lazy.assign(label=model.predict(lazy), rank=dist.expected_rank()).compute()
    assert_allclose(joined["rank"], whole.predict_distribution(joined).expected_rank(), atol=1e-7)
    assert joined.label.tolist() == whole.predict(joined).tolist()
    for predicted in (dist, model.predict(lazy[columns])):
        expected = metrics.quadratic_kappa(data.duration, whole.predict(data))
        assert metrics.quadratic_kappa(lazy.duration, predicted) == pytest.approx(expected)


@pytest.mark.filterwarnings("default::ordinate.OrdinateWarning")
def test_rows_in_hives_default_partition_are_missing(client, tmp_path, capfd):
    data = jobs[["duration", "hour"]].assign(site=jobs.day.str.lower().mask(jobs.day == "Mon"))
    data.to_parquet(tmp_path, partition_cols=["site"])
    assert (
        main(
            ["fit", str(tmp_path), "--target", "duration", "--scheduler", client.scheduler.address, "--json"]
        )
        == 0
    )
    assert json.loads(capfd.readouterr().out)["loglik"] == pytest.approx(
        ordinate.fit("duration ~ .", data.dropna()).loglik_
    )


@pytest.mark.parametrize("scheduler", ["threads", None])
@pytest.mark.parametrize(
    "shuffled",
    [
        lambda frame: frame.sort_values("age"),
        lambda frame: frame.set_index("tv_news"),
        lambda frame: frame.shuffle("tv_news"),
        lambda frame: frame.merge(dd.from_pandas(pd.DataFrame({"tv_news": range(8)}), 3), broadcast=False),
    ],
)
def test_columns_of_a_shuffled_frame_stay_in_their_rows(shuffled, scheduler):
    data, columns = (
        DATA.assign(r=DATA.party.cat.codes)[["r", "age", "ideology", "tv_news"]],
        ["ideology", "age"],
    )
    whole = OrdinalRegression().fit(data[columns], data.r)
    with dask.config.set({"scheduler": scheduler} if scheduler else {}):
        lazy = shuffled(dd.from_pandas(data, 4))
        assert_allclose(OrdinalRegression().fit(lazy[columns], lazy.r).coef_, whole.coef_, rtol=1e-6)
        for predict in (whole.predict, whole.predict_distribution):
            found = metrics.mean_absolute_error(lazy.r, predict(lazy))
            assert found == pytest.approx(metrics.mean_absolute_error(data.r, whole.predict(data)))


def test_a_boolean_that_names_folders_is_still_one(tmp_path):
    data = DATA.assign(r=DATA.party.cat.codes, old=DATA.age > 50)[["r", "old", "ideology"]]
    data.to_parquet(tmp_path / "folders", partition_cols=["old"], index=False)
    model = ordinate.fit("r ~ ideology + old", data)
    assert model.predict(dd.read_parquet(tmp_path / "folders")).sum().compute() == model.predict(data).sum()
