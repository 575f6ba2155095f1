"""Small published tables with an ordinal target, as pandas DataFrames. CREDITS.md holds their terms."""

from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from ordinate.core import one_of

__all__ = ["load_election_survey", "load_job_durations", "path_of"]

DatasetName = Literal["election_survey", "flying_survey", "job_durations"]


def load_job_durations() -> pd.DataFrame:
    """How long 4,331 jobs took on a computing cluster (Kuhn and Johnson 2013).

    The target `duration` runs very fast < fast < moderate < long. The features are the job's `protocol`,
    its numbers of `compounds`, `input_fields` and `iterations`, the jobs waiting at launch (`num_pending`),
    and the `hour` and `day` of launch.

    Returns
    -------
    DataFrame of shape (4331, 8)

    References
    ----------
    Kuhn and Johnson (2013). Applied Predictive Modeling. Springer.

    Examples
    --------
    >>> load_job_durations()["duration"].value_counts(sort=False).to_dict()
    {'very fast': 2211, 'fast': 1347, 'moderate': 514, 'long': 259}
    """
    return _read("job_durations", duration=["very fast", "fast", "moderate", "long"])


def load_election_survey() -> pd.DataFrame:
    """944 voters from the 1996 American National Election Study.

    The target `party` has seven levels, from strong Democrat to strong Republican. The other columns are
    `age`, `education` (seven ordered levels), household `income` (brackets 1 to 24), `tv_news` (times a
    week), the home town's `population` (thousands), where the voter places their own `ideology`,
    `clinton_ideology` and `dole_ideology` (1, extremely liberal, to 7, extremely conservative), and the
    expected `vote`.

    Returns
    -------
    DataFrame of shape (944, 10)

    Examples
    --------
    >>> load_election_survey()["party"].min()
    'strong Democrat'
    """
    democrats = ["strong Democrat", "weak Democrat", "leans Democrat"]
    republicans = ["leans Republican", "weak Republican", "strong Republican"]
    school = ["grade school", "some high school", "high school"]
    return _read(
        "election_survey",
        party=[*democrats, "independent", *republicans],
        education=[*school, "some college", "college", "master's", "doctorate"],
    )


def path_of(name: DatasetName) -> Path:
    """The CSV file of a table, for trying the command line.

    Parameters
    ----------
    name : {"election_survey", "flying_survey", "job_durations"}
        The second is 1,040 answers on manners in the air, with a row of questions, for `ordinate.read_table`.

    Returns
    -------
    Path

    Examples
    --------
    >>> path_of("job_durations").name
    'job_durations.csv'
    """
    return Path(__file__).with_name(f"{one_of('name', name, get_args(DatasetName))}.csv")


def _read(name: DatasetName, **orders: list[str]) -> pd.DataFrame:
    dtypes = {column: pd.CategoricalDtype(order, ordered=True) for column, order in orders.items()}
    return pd.read_csv(path_of(name), dtype=dtypes)
