import numpy as np
import pytest

from ordinate.data import runs_backwards, wording_of

SCALES = [
    "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
    "Strongly Disagree|Disagree|Somewhat disagree|Neutral|Somewhat agree|Agree|Strongly Agree",
    "Disagree strongly|Disagree a little|Agree a little|Agree strongly",
    "Strongly disagree|Tend to disagree|Undecided|Tend to agree|Strongly agree",
    "Extremely dissatisfied|Somewhat dissatisfied|Neither satisfied nor dissatisfied|Somewhat satisfied|Extremely satisfied",
    "Very unsatisfied|Unsatisfied|Neutral|Satisfied|Very satisfied",
    "Very dissatisfied|Somewhat dissatisfied|Satisfied|Very satisfied",
    "Not at all satisfied|Slightly satisfied|Moderately satisfied|Very satisfied|Completely satisfied",
    "Never|Rarely|Sometimes|Often|Always",
    "Never|Once in a while|About half the time|Most of the time|Always",
    "Never|Less than once a month|Once a month|2-3 times a month|Weekly|A few times per week|Every day",
    "Not at all|Several days|More than half the days|Nearly every day",
    "Poor|Fair|Good|Very good|Excellent",
    "Terrible|Poor|Average|Good|Excellent",
    "Extremely bad|Somewhat bad|Neither good nor bad|Somewhat good|Extremely good",
    "Very unlikely|Unlikely|Neither likely nor unlikely|Likely|Very likely",
    "Not at all likely|Not so likely|Somewhat likely|Very likely|Extremely likely",
    "Definitely not|Probably not|Might or might not|Probably yes|Definitely yes",
    "Not important|Slightly important|Moderately important|Important|Very important",
    "Unimportant|Of little importance|Moderately important|Important|Very important",
    "Not at all important|Not very important|Neutral|Important|Very important",
    "None|Mild|Moderate|Severe|Very severe",
    "No pain|Slight pain|Moderate pain|Severe pain|Extreme pain",
    "Not at all|A little|Moderately|Quite a bit|Extremely",
    "No, not rude at all|Yes, somewhat rude|Yes, very rude",
    "Very unhelpful|Unhelpful|Helpful|Very helpful",
    "Much worse|Somewhat worse|About the same|Somewhat better|Much better",
    "Strongly oppose|Somewhat oppose|Somewhat favor|Strongly favor",
    "Very low risk|Low risk|Moderate risk|High risk|Very high risk",
    "No|Yes",
    "Very poor|Poor|Not bad|Good|Very good",
    "Not at all difficult|Slightly difficult|Moderately difficult|Very difficult",
    "None at all|A little|A moderate amount|A lot|A great deal",
    "Far below average|Somewhat below average|Average|Somewhat above average|Far above average",
    "Very Low|Fairly Low|Average|Fairly High|Very High",
]


@pytest.mark.parametrize("scale", SCALES)
def test_a_scale_is_ordered_by_its_words(scale):
    labels = scale.split("|")
    found = wording_of(np.random.default_rng(0).permutation(labels).tolist())
    assert list(found.steps.items()) == list(zip(labels, range(1, 99), strict=False))


@pytest.mark.parametrize(
    "labels",
    [
        "Male|Female",
        "Employed|Unemployed|Retired",
        "Married|Not married",
        "Agree|Satisfied|Often",
        "Agree|Disagree|Other",
        "Neutral|Neither agree nor disagree|Agree",
        "Fair|Good|Very Good|Premium|Ideal",
        "Some college|High school|No school",
        "faint|mild|strong|harsh|None",
        "Yes|No|No internet service",
    ],
)
def test_other_words_have_no_order(labels):
    assert wording_of(labels.split("|")) is None


@pytest.mark.parametrize(
    ("labels", "size", "steps"),
    [
        ("Strongly disagree|Neutral|Agree|Strongly agree", None, [1, 3, 4, 5]),
        ("Neither agree nor disagree|Agree|Strongly agree", None, [3, 4, 5]),
        ("Poor|Good|Very good|Excellent", None, [1, 3, 4, 5]),
        ("Slightly useful|Moderately useful|Very useful|Extremely useful", None, [2, 3, 4, 5]),
        ("Agree", 5, [4]),
        ("Neutral", 5, [3]),
        ("Disagree|Agree", 4, [2, 3]),
        ("Satisfied|Very satisfied", 5, [4, 5]),
        ("Often", 5, [4]),
    ],
)
def test_a_step_that_nobody_chose_keeps_its_place(labels, size, steps):
    assert list(wording_of(labels.split("|"), size).steps.values()) == steps


@pytest.mark.parametrize(
    "ends",
    [
        "Strongly disagree|Strongly agree",
        "Not at all likely|Extremely likely",
        "Poor|Excellent",
        "Not at all useful|Very useful",
    ],
)
def test_the_ends_show_which_way_a_scale_runs(ends):
    low, high = ends.split("|")
    assert (runs_backwards({low: 1, high: 5}), runs_backwards({low: 5, high: 1})) == (False, True)
