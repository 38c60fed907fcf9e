"""A spreadsheet's row of totals is never learned unseen, and a real Total is never dropped."""

import pytest

from livefactors.cli.reading import open_events
from livefactors.errors import LivefactorsError
from livefactors.events.settings import TypeSettings
from livefactors.files.settings import FileSettings

RATINGS = "user,item,rating\nada,10,4\nbob,11,5\neve,10,3\n"


@pytest.mark.parametrize(
    "text",
    [
        RATINGS + "Total,31,12\n",
        RATINGS + " GRAND TOTAL: ,31,4\n,,\n\n",
        RATINGS + "Total,10,12\n",
        RATINGS + "Totals,all items,12\n",
        "user,item\nada,up\nbob,heat\nTotal,2\n",
        "order,user,item\nA-1,1,10\nA-2,2,11\nTotal,3,21\n",
        "item,user,time\nup,1,1700000000\nheat,2,1700000001\nSum,3,3400000001\n",
    ],
)
def test_a_last_row_of_totals_is_asked_about_and_kept_only_on_a_yes(saved, text):
    files = saved(text), FileSettings(skip_bad_rows=True), TypeSettings()
    with pytest.raises(LivefactorsError, match=r"row of totals.*--yes"), open_events(*files):
        pass
    with open_events(*files, yes=True) as kept:
        assert kept.events == len(text.strip(",\n").splitlines()) - 1


@pytest.mark.parametrize("row", ["Total,,12,", "Total,21,9,3400000000000000000000"])
def test_totals_that_could_be_no_event_are_a_bad_row_that_says_so(read, row):
    result = read(f"user,item,rating,time\nada,10,4,1700000000\nbob,11,5,1700000001\n{row}\n")
    (bad,) = result.reading.bad_rows
    assert "row of totals" in bad.reason and not result.reading.questions


@pytest.mark.parametrize(
    "rows", ["Total,10,5\n", "Total,up,5\n", "7,Total,5\n", "Total,12,5\nada,11,2\n"]
)
def test_a_user_or_an_item_may_be_called_total(read, rows):
    result = read(RATINGS + rows)
    assert len(result.events) == 3 + rows.count("\n")
    assert not result.reading.questions and not result.reading.bad_count
