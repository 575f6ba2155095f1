"""What a table's columns are, and its rows as outcomes, batches and folds."""

from ordinate.data.batch import Batch, Omissions
from ordinate.data.codebook import Codebook, Question
from ordinate.data.copies import counted_rows, originals, row_keys
from ordinate.data.folds import HOLDS_FOR, Folds, Splits, deal, divide, group_codes, time_numbers
from ordinate.data.frames import (
    as_frame,
    as_numbers,
    categories_of,
    category_codes,
    column_kind,
    complete_rows,
    is_all_numbers,
    is_frame,
    is_table,
    named_frame,
    non_finite_error,
    numbers,
    require_columns,
    select_columns,
    take_rows,
    whole_labels,
)
from ordinate.data.identifiers import is_free_text, is_identifier, refuse_identifier
from ordinate.data.outcome import MAX_LEVELS, Outcome
from ordinate.data.ranges import Ranges, ranged_outcome
from ordinate.data.spelling import fold, number_and_words, without_number
from ordinate.data.wording import MOST_ANSWERS, runs_backwards, sounds_like_a_rating, wording_of
