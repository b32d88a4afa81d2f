import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError


def forecast_periods(times, **options):
    row_count = len(next(iter(times.values())))
    return fuzzydsl.forecast(
        times | {"y": range(row_count)}, "y", **{"horizon": 2, "time": list(times)} | options
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1990, 1995, 2000, 2005], ("2010", "2015")),
        ([2019.25, 2019.5, 2019.75, 2020], ("2020.25", "2020.5")),
        (["2019Q1", "2019Q2", "2019Q3", "2019Q4"], ("2020Q1", "2020Q2")),
        (["Sep 2019", "Oct 2019", "Nov 2019", "Dec 2019"], ("Jan 2020", "Feb 2020")),
        ([20190901, 20191001, 20191101, 20191201], ("20200101", "20200201")),
        ([201910, 201911, 201912, 202001], ("202002", "202003")),
        (["2019-01-01", "2019-04-01", "2019-07-01", "2019-10-01"], ("2020-01-01", "2020-04-01")),
        (["31.10.2019", "30.11.2019", "31.12.2019", "31.01.2020"], ("29.02.2020", "31.03.2020")),
        (["2020-02-03", "2020-02-10", "2020-02-17", "2020-02-24"], ("2020-03-02", "2020-03-09")),
        ([f"2024-01-{day:02}" for day in (4, 5, 8, 9, 10, 11, 12)], ("2024-01-15", "2024-01-16")),
        ([f"2024-01-01 {hour}:00" for hour in range(20, 24)], ("2024-01-02 00:00", "2024-01-02 01:00")),
    ],
)
def test_single_time_column_is_extended(cells, expected):
    assert forecast_periods({"when": cells}).periods == expected


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"quarter": [1, 2, 3, 4]}, {"year": [2020, 2020], "quarter": [1, 2]}),
        ({"part": ["Q1", "Q2", "Q3", "Q4"]}, {"year": [2020, 2020], "part": ["Q1", "Q2"]}),
        ({"month": [1, 2, 3, 4]}, {"year": [2019, 2019], "month": [5, 6]}),
        ({"name": ["Jan", "Feb", "Mar", "Apr"]}, {"year": [2019, 2019], "name": ["May", "Jun"]}),
        ({"m": [2] * 4, "d": [24, 25, 26, 27]}, {"year": [2019, 2019], "m": [2, 3], "d": [28, 1]}),
    ],
)
def test_multiple_time_columns_are_extended(parts, expected):
    assert forecast_periods({"year": [2019] * 4} | parts).times == expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ({"year": [2001, 2002, 2004, 2005]}, "the period 2003 is missing\n --> the table, row 3"),
        ({"year": [2001, 2001, 2002, 2002], "quarter": [1, 2, 1, 2]}, "from 2001Q3 to 2001Q4 are missing"),
        (
            {"day": ["2020-01-01", "2020-01-02", "2020-01-02", "2020-01-03"]},
            "2020-01-02 is a duplicate of row 2",
        ),
        ({"t": [10, 20, 30, 43, 53]}, "from 30 to 43 is not the usual"),
        ({"year": [2001, None, 2003, 2004]}, "this row has no time"),
        ({"year": [2001] * 4, "quarter": [2, 3, 4, 5]}, "`5` is not a number from 1 to 4"),
        ({"day": ["2020-01-01", "2020-01-02", "soon", "2020-01-04"]}, "`soon` is not a date"),
    ],
)
def test_invalid_time_raises_specific_error(times, message):
    with pytest.raises(FuzzyDSLError, match=message):
        forecast_periods(times)


@pytest.mark.parametrize("time", ["Year", ()])
def test_rows_are_sorted_by_stated_or_detected_time(time):
    result = forecast_periods({"Year": [2004, 2003, 2002, 2001]}, time=time)
    assert result.history.tolist() == [3, 2, 1, 0]
    assert (result.periods, result.values.tolist()) == (("2005", "2006"), [0, 0])


def test_detected_time_allows_irregular_but_not_duplicate_periods():
    assert forecast_periods({"year": [2001, 2002, 2004, 2005]}, time=()).notices[0].severity == "warning"
    with pytest.raises(FuzzyDSLError, match="duplicate"):
        forecast_periods({"year": [2001, 2001, 2002, 2002]}, time=())


def test_iso_year_may_have_53_weeks():
    assert forecast_periods({"year": [2020, 2020, 2021, 2021], "week": [52, 53, 1, 2]}).periods == (
        "2021-W03",
        "2021-W04",
    )


def test_frame_index_is_used_as_time():
    frame = pd.DataFrame({"y": [1, 2, 3, 4]}, index=pd.period_range("2020Q1", periods=4, freq="Q"))
    assert fuzzydsl.forecast(frame[::-1], "y").steps == [("2021Q1", 5, 5, 5)]


def test_periods_are_numbered_without_time_column():
    assert fuzzydsl.forecast({"y": [1, 2, 3, 4]}, "y").columns()["period"] == [5]
