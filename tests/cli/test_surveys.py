"""One survey in many layouts, and its relatives, against R's fit to the clean file."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import ordinate
from ordinate.cli import main

EXPORTS = Path(__file__).parents[1] / "exports"
QUESTION = "I would recommend this shop to a friend"
LOGLIK, SLOPES = -272.859341, [1.044042, 0.537421, -0.011275, -0.000216]
CLEAN, RATINGS = pd.read_csv(EXPORTS / "clean.csv"), ["recommend", "staff", "price", "wait"]
SHORT_NAMES = [
    "clean.csv",
    "words.csv",
    "end-labels.csv",
    "labelled.sav",
    "labelled.dta",
    "ends-labelled.sav",
    "indented.xlsx",
]
LONG_NAMES = [
    "qualtrics-words.csv",
    "qualtrics-numbers.csv",
    "qualtrics.xlsx",
    "surveymonkey.csv",
    "google-forms.csv",
]
AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


@pytest.fixture
def notes(run, capfd):
    def notes(*arguments):
        with warnings.catch_warnings(action="default", category=ordinate.OrdinateWarning):
            assert not main(list(map(str, arguments)))
        return capfd.readouterr().err

    return notes


def is_clean(result):
    slopes = [row["estimate"] for row in result["coefficients"].values()]
    assert_allclose([result["n_rows"], result["loglik"], *slopes], [205, LOGLIK, *SLOPES], atol=1e-6)
    return True


def worded(labels, absent=np.nan):
    return CLEAN.assign(
        **{name: CLEAN[name].map(dict(enumerate(labels, 1))).fillna(absent) for name in RATINGS}
    )


def probabilities(text):
    return pd.read_csv(io.StringIO(text)).filter(like="p_").to_numpy()


@pytest.mark.parametrize("name", SHORT_NAMES + LONG_NAMES)
def test_every_export_gives_the_clean_fit(run, name):
    assert is_clean(
        run("fit", EXPORTS / name, "--target", QUESTION if name in LONG_NAMES else "recommend", "--json")
    )


@pytest.mark.parametrize(
    ("labels", "absent"),
    [
        ("Never|Rarely|Sometimes|Often|Always", "Not applicable"),
        ("poor|FAIR|Good|Very good|Excellent", "Don\u2019t know / No opinion"),
        ("Very unlikely|Unlikely|Neutral|Likely|Very likely", "Not sure"),
        ("1 = Not at all|2|3|4|5 = A great deal", "99 - Refused"),
        ("1. Dreadful|2. Bad|3. So-so|4. Nice|5. Lovely", "N/A"),
        ("Very cold (1)|Cold (2)|Mild (3)|Warm (4)|Very warm (5)", "Prefer not to answer"),
        ("Not at all likely|2|3|4|Extremely likely", "Don't know"),
        ("1 star|2 stars|3 stars|4 stars|5 stars", ""),
    ],
)
def test_other_wordings_give_it_too(run, labels, absent):
    worded(labels.split("|"), absent).to_csv("s.csv", index=False)
    assert is_clean(run("fit", "s.csv", "--target", "recommend", "--json"))


@pytest.mark.parametrize("code", [-99, 99, 999, -1, 8, 9, -9, 88])
@pytest.mark.parametrize("table", [CLEAN, worded(AGREEMENT)], ids=["numbers", "words"])
def test_a_code_stops_the_fit_with_the_flag_that_mends_it(run, code, table):
    if abs(code) < 10 and table is not CLEAN:
        code = -98
    table.astype(object).fillna(code).to_csv("s.csv", index=False)
    assert f"--missing {code};" in run("fit", "s.csv", "--target", "recommend", fails=True)
    assert is_clean(
        run("fit", "s.csv", "--target", "recommend", "--missing", code, "--json", "--save", "m.ord")
    )
    assert (
        np.isnan(probabilities(run("predict", "m.ord", "s.csv"))[:, 0]).sum()
        == CLEAN.iloc[:, 1:].isna().any(axis=1).sum()
    )


def test_a_code_that_is_a_real_value_elsewhere_is_declared_by_column(run):
    CLEAN.fillna({"staff": 99}).assign(age=[99, *CLEAN.age[1:]]).to_csv("s.csv", index=False)
    assert "--missing staff=99;" in run("fit", "s.csv", "--target", "recommend", fails=True)
    assert run("fit", "s.csv", "--target", "recommend", "--missing", "staff=99", "--json")["n_rows"] == 205


def test_a_code_is_never_predicted_from(run):
    run("fit", EXPORTS / "clean.csv", "--target", "recommend", "--save", "m.ord")
    CLEAN.head(1).assign(staff=-99).to_csv("new.csv", index=False)
    assert "--missing -99" in run("predict", "m.ord", "new.csv", fails=True)


def test_the_notes_say_what_was_set_aside_and_left_out(notes):
    left_out, aside, lost = notes("fit", EXPORTS / "qualtrics-words.csv", "--target", "Q1").splitlines()
    assert all(
        name in left_out
        for name in ("StartDate", "Progress", "ResponseId", "UserLanguage", "'Q9' (free text)")
    )
    assert '"Don\'t know" (19)' in aside
    assert "--keep-non-answers" in aside
    costs = CLEAN.isna().sum()
    assert f"cost the most: 'Q{costs.argmax() + 1}' ({costs.max()})" in lost


def test_non_answers_and_categories_can_be_kept(run):
    flags = ["fit", EXPORTS / "words.csv", "--target", "recommend", "--json"]
    assert "staff[T.Agree]" in run(*flags, "--categorical", "staff")["coefficients"]
    assert "no known order" in run(*flags, "--keep-non-answers", fails=True)
    worded(AGREEMENT, "Don't know").assign(recommend=CLEAN.recommend).to_csv("s.csv", index=False)
    kept = run("fit", "s.csv", *flags[2:], "--keep-non-answers")
    assert kept["n_rows"] == CLEAN.recommend.count()


@pytest.mark.filterwarnings("ignore:31 of 240 rows")
@pytest.mark.parametrize("names", [SHORT_NAMES, LONG_NAMES])
def test_a_saved_model_predicts_from_every_layout(run, names):
    expected = ordinate.fit("recommend ~ .", CLEAN.dropna()).predict_distribution(CLEAN).pmf
    for trained in names:
        run(
            "fit",
            EXPORTS / trained,
            "--target",
            QUESTION if names is LONG_NAMES else "recommend",
            "--save",
            "m.ord",
        )
        for name in names:
            assert_allclose(
                probabilities(run("predict", "m.ord", EXPORTS / name)),
                expected,
                atol=1e-8,
                err_msg=f"{trained} {name}",
            )
            assert run("evaluate", "m.ord", EXPORTS / name, "--json")["log_loss"] == pytest.approx(
                -LOGLIK / 205
            )


@pytest.mark.parametrize("model", ["linear", "boosting"])
@pytest.mark.parametrize("trained", ["clean.csv", "words.csv"])
def test_a_few_rows_in_words_are_predicted_as_their_numbers(run, model, trained):
    run("fit", EXPORTS / trained, "--target", "recommend", "--model", model, "--save", "m.ord")
    worded(AGREEMENT).head(2).to_csv("new.csv", index=False)
    loaded = ordinate.load("m.ord")
    expected = loaded.predict_distribution(CLEAN.head(2)).pmf
    assert_allclose(probabilities(run("predict", "m.ord", "new.csv")), expected)
    if trained == "words.csv":
        assert_allclose(loaded.predict_distribution(worded(AGREEMENT).head(2)).pmf, expected)


def test_a_scale_that_is_coded_backwards_is_matched_by_its_words(run):
    run("fit", EXPORTS / "words.csv", "--target", "recommend", "--save", "m.ord")
    expected = probabilities(run("predict", "m.ord", EXPORTS / "words.csv"))
    backwards = CLEAN.assign(**{name: 6 - CLEAN[name] for name in RATINGS})
    for labels in (dict(enumerate(AGREEMENT[::-1], 1)), {1: AGREEMENT[-1], 5: AGREEMENT[0]}):
        pyreadstat.write_sav(backwards, "b.sav", variable_value_labels=dict.fromkeys(RATINGS, labels))
        assert_allclose(probabilities(run("predict", "m.ord", "b.sav")), expected)


def test_an_unseen_answer_costs_only_its_row(run, notes):
    table = worded(AGREEMENT).dropna().assign(shop=["north", "south", "east", "west", "hub"] * 41)
    table.to_csv("s.csv", index=False)
    run("fit", "s.csv", "--target", "recommend", "--save", "m.ord")
    table.head(3).assign(shop=["north", "moon", "east"], staff=["Agree", "Agree", "Meh"]).to_csv(
        "new.csv", index=False
    )
    assert np.isnan(probabilities(run("predict", "m.ord", "new.csv"))[:, 0]).tolist() == [False, True, True]
    said = notes("predict", "m.ord", "new.csv")
    assert "row 3 ('shop' holds 'moon')" in said
    assert "row 4 ('staff' holds 'Meh')" in said


def test_ticks_are_one_column_for_each_choice_in_every_layout(run):
    choices = ["Radio", "Friends, family", "Web"]
    ticks = np.random.default_rng(0).random((240, 3)) < 0.45
    expected = ordinate.fit(
        "recommend ~ .", CLEAN.join(pd.DataFrame(ticks * 1, columns=list("abc"))).dropna()
    )
    for name, separator, words in (("a", ", ", choices), ("b", ";", choices), ("c", ",", list("123"))):
        CLEAN.assign(heard=[separator.join(np.array(words)[row]) for row in ticks]).to_csv(
            f"{name}.csv", index=False
        )
    wide = CLEAN.join(pd.DataFrame(np.where(ticks, choices, "")))
    header = f'{",".join(CLEAN)},heard,,\n{"Response," * 5}Radio,"Friends, family",Web\n'
    Path("d.csv").write_text(header + wide.to_csv(header=False, index=False))
    CLEAN.join(pd.DataFrame(np.where(ticks, [1, 2, 3], np.nan)).add_prefix("heard_")).to_csv(
        "e.csv", index=False
    )
    CLEAN.assign(heard=["".join(f"{each};" for each in np.array(choices)[row]) for row in ticks]).to_csv(
        "f.csv", index=False
    )
    for name in "ceabdf":
        fitted = run("fit", f"{name}.csv", "--target", "recommend", "--json", "--save", "m.ord")
        assert (fitted["loglik"], len(fitted["coefficients"])) == (pytest.approx(expected.loglik_), 7)
        for other in name if name in "ce" else "abdf":
            assert run("evaluate", "m.ord", f"{other}.csv", "--json")["log_loss"] == pytest.approx(
                -expected.loglik_ / 205
            )


def test_what_is_no_question_is_left_out(run):
    comments = [f"word{row}" if row % 30 == 0 else None for row in range(240)]
    extra = {
        "id": range(240),
        "wave": 3,
        "unasked": np.nan,
        "email": [f"p{row}@example.org" for row in range(240)],
        "note": comments,
    }
    CLEAN.assign(**extra).to_csv("s.csv", index=False)
    assert is_clean(run("fit", "s.csv", "--target", "recommend", "--json"))


def test_header_rows_can_be_given(run):
    lines = CLEAN.to_csv(index=False).splitlines()
    Path("s.csv").write_text(
        "\n".join([lines[0], f"{QUESTION},Our staff,Our prices,The wait,Your age", "1,2,3,4,5", *lines[1:]])
    )
    assert is_clean(run("fit", "s.csv", "--target", QUESTION, "--header-rows", 3, "--json"))


def test_the_sheet_with_the_target_is_read(run):
    with pd.ExcelWriter("s.xlsx") as book:
        pd.DataFrame({"Notes": ["Fielded", "Panel"], "More": ["May", "Ours"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        CLEAN.to_excel(book, sheet_name="Data", index=False)
    assert is_clean(run("fit", "s.xlsx", "--target", "recommend", "--json"))


def test_a_folder_of_worded_files_gives_the_clean_fit(run):
    Path("parts").mkdir()
    table = worded(AGREEMENT, "Don't know").sort_values("staff")
    for place, rows in enumerate((slice(30), slice(30, None))):
        table.iloc[rows].to_csv(f"parts/{place}.csv", index=False)
    assert is_clean(run("fit", "parts", "--target", "recommend", "--json"))


@pytest.mark.parametrize(("code", "label"), [(6, "Have not used this service"), (0, "Skipped on web")])
def test_a_labelled_answer_beside_the_scale_is_no_step_of_it(run, code, label):
    labels = dict(enumerate(AGREEMENT, 1)) | {code: label}
    pyreadstat.write_sav(CLEAN.fillna(code), "s.sav", variable_value_labels=dict.fromkeys(RATINGS, labels))
    assert is_clean(run("fit", "s.sav", "--target", "recommend", "--json"))


def test_an_old_qualtrics_header_and_its_promoter_groups(run):
    table = pd.DataFrame(
        {"V1": [f"R_{row}" for row in range(240)], "V8": "2024-05-01 10:00:00", "V10": [0, 1] * 120}
    )
    table = table.join(CLEAN).assign(
        Q1_NPS_GROUP=CLEAN.recommend // 2, LocationLatitude=np.arange(240.0), LocationAccuracy=-1
    )
    labels = [
        "ResponseID",
        "StartDate",
        "Finished",
        QUESTION,
        "Staff",
        "Price",
        "Wait",
        "Age",
        "Group",
        *table.columns[-2:],
    ]
    table.set_axis(pd.MultiIndex.from_arrays([table.columns, labels]), axis=1).to_csv("s.csv", index=False)
    assert is_clean(run("fit", "s.csv", "--target", QUESTION, "--json"))


def test_a_column_for_each_answer_is_one_rating(run):
    spread = pd.DataFrame(
        {
            name + label: np.where(CLEAN[name] == step, label, "")
            for name in RATINGS
            for step, label in enumerate(AGREEMENT, 1)
        }
    )
    items = AGREEMENT + [f"{name} - {label}" for name in RATINGS[1:] for label in AGREEMENT]
    header = f"Respondent ID,recommend,,,,,Rate us{',' * 15}age\n,{','.join(items)},Open-Ended Response\n"
    Path("s.csv").write_text(header + spread.assign(age=CLEAN.age).to_csv(header=False))
    assert is_clean(run("fit", "s.csv", "--target", "recommend", "--json"))


def test_numbers_are_never_taken_for_words_in_silence(run, notes):
    worded(AGREEMENT).assign(member=["Yes", "No"] * 120).to_csv("s.csv", index=False)
    run("fit", "s.csv", "--target", "recommend", "--save", "m.ord")
    CLEAN.head(3).assign(member=["Yes", "1", "No"], staff=[3, 3, 6]).to_csv("new.csv", index=False)
    assert np.isnan(probabilities(run("predict", "m.ord", "new.csv"))[:, 0]).tolist() == [False, True, True]
    assert "1 is taken as 'Strongly disagree'" in notes("predict", "m.ord", "new.csv")


def test_words_keep_their_numbers_where_training_lacked_the_lowest(run):
    CLEAN.assign(staff=CLEAN.staff.clip(lower=2)).to_csv("s.csv", index=False)
    run("fit", "s.csv", "--target", "recommend", "--save", "m.ord")
    CLEAN.head(1).assign(staff="Disagree").to_csv("new.csv", index=False)
    expected = ordinate.load("m.ord").predict_distribution(CLEAN.head(1).assign(staff=2)).pmf
    assert_allclose(probabilities(run("predict", "m.ord", "new.csv")), expected)


def test_advised_terms_can_be_given_as_a_list(run):
    flags = ["fit", EXPORTS / "google-forms.csv", "--target", QUESTION, "--json"]
    listed = run(*flags, "--scale", "'How old are you?', I did not have to wait")
    assert listed["loglik"] == pytest.approx(
        ordinate.fit("recommend ~ .", CLEAN.dropna(), scale="~ age + wait").loglik_
    )
