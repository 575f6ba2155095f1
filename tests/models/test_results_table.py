import pytest
from tables import wine

from ordinate import fit, results_table


def test_models_stand_side_by_side_under_readable_names():
    models = {
        "Plain": fit("rating ~ temp + contact", wine),
        "Probit": fit("rating ~ temp * contact", wine, link="probit"),
    }
    head, _, temp, _, both, size = results_table(models, labels={"temp": "Temperature"}).splitlines()
    assert head == "| Term | Plain: odds ratio (95% CI) | p | Probit: coefficient (95% CI) | p |"
    assert temp.startswith("| Temperature: warm | 12.22 (4.34 to 34.44) | <0.001 |")
    assert both.startswith("| Temperature: warm \u00d7 contact: yes |  |  |")
    assert size == "| N | 72 |  | 72 |  |"


@pytest.mark.parametrize(
    ("format", "shown"),
    [("markdown", r"\<b>\|5% \& \_"), ("latex", r"$<$b$>$$|$5\% \& \_"), ("html", "&lt;b&gt;|5% &amp; _")],
)
def test_labels_stay_text(format, shown):
    assert shown in results_table(fit("rating ~ temp", wine), format, labels={"temp": "<b>|5% & _"})


def test_an_interaction_is_one_row_and_a_family_is_named():
    lines = results_table(
        [fit("rating ~ temp * contact", wine), fit("rating ~ contact * temp", wine, family="adjacent")]
    ).splitlines()
    assert (len(lines), "odds ratio, adjacent" in lines[0]) == (6, True)
