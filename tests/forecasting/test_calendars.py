"""Calendars come from pandas and `datetime`; the last periods are withheld and must be predicted."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

from fuzzydsl import FuzzyDSLError
from fuzzydsl.tables import as_table, read_table
from fuzzydsl.tables.time import add_index_columns, sort_by_time

SEED = 0
FUTURE_COUNT = 3
DAY_FORMATS = [
    {"c": "%Y-%m-%d"},
    {"c": "%Y%m%d"},
    {"c": "%d.%m.%Y"},
    {"c": "%d %b %Y"},
    {"c": "%a, %B %-d, %Y"},
    {"c": "%Y/%m/%d"},
    {"Year": "%Y", "Month": "%-m", "Day": "%-d"},
    {"dd": "%-d", "mon": "%b", "yr": "%Y"},
]
MONTH_FORMATS = [
    {"c": f} for f in ("%Y-%m", "%Y%m", "%b %Y", "%B %Y", "%YM%m", "%m/%Y", "%b-%y", "%b '%y", "%Y.%m")
]
MONTH_FORMATS += [{"a": "%Y", "b": "%b"}, {"Jahr": "%Y", "Monat": "%-m"}]
TIMESTAMP_FORMATS = [
    {"c": "%Y-%m-%d %H:%M:%S"},
    {"c": "%Y-%m-%dT%H:%M:%SZ"},
    {"c": "%Y%m%d%H%M"},
    {"c": "%d %b %Y %I:%M %p"},
    {"a": "%Y-%m-%d", "b": "%H:%M"},
    {"a": "%Y%m%d", "hhmm": "%H%M"},
    {"year": "%Y", "month": "%-m", "day": "%-d", "hour": "%-H", "minute": "%-M"},
    *({"c": lambda t, scale=10**power: int(t.timestamp()) * scale} for power in (0, 3, 6, 9)),
]
WEEK_FORMATS = [
    {"c": "%G-W%V"},
    {"c": "%GW%V"},
    {"c": "%G-W%V-1"},
    {"c": "W%V %G"},
    {"year": "%G", "week": "%-V"},
]
QUARTER_FORMATS = [
    {"c": lambda t: f"{t.year}Q{t.quarter}"},
    {"c": lambda t: f"Q{t.quarter} FY{t:%y}"},
    {"c": lambda t: f"{t.quarter}Q{t:%y}"},
    {"c": lambda t: f"{t.year}{t.quarter}"},
    {"c": lambda t: f"{t.year}/{(t.year + 1) % 100:02} Q{t.quarter}"},
    {"c": lambda t: f"{t.year}.{t.quarter}"},
    {"a": "FY%Y", "b": lambda t: ["I", "II", "III", "IV"][t.quarter - 1]},
    {"a": "%Y", "b": lambda t: t.quarter},
]
YEAR_FORMATS = [{"c": f} for f in ("%Y", "FY%Y", "FY %y", "%Y-%m-%d")]
YEAR_FORMATS += [{"c": lambda t, s=s: f"{t.year}{s}{(t.year + 1) % 100:02}"} for s in "-/"]
CALENDARS = {
    **dict.fromkeys(["D", "B", "W-WED", "14D", "ME", "BME", "BMS", "SMS", "SME", "WOM-3FRI"], DAY_FORMATS),
    **dict.fromkeys(["h", "15min", "6h", "bh"], TIMESTAMP_FORMATS),
    "MS": MONTH_FORMATS,
    "W-MON": WEEK_FORMATS,
    "QS": QUARTER_FORMATS,
    "2QS": [
        {"c": lambda t: f"{t.year}H{(t.month + 5) // 6}"},
        {"c": lambda t: f"S{(t.month + 5) // 6} {t.year}"},
    ],
    "YS": YEAR_FORMATS,
}


def format_columns(timestamps, column_formats):
    return {
        column: [str(pattern(t)) if callable(pattern) else t.strftime(pattern) for t in timestamps]
        for column, pattern in column_formats.items()
    }


def predict_cells(data, columns=(), count=FUTURE_COUNT):
    table, index = sort_by_time(add_index_columns(as_table(data)), columns, [])
    cells = index.format_cells(range(len(table), len(table) + count))
    return {column: [str(cell) for cell in values] for column, values in cells.items()}


def assert_continues(columns, time=(), count=FUTURE_COUNT):
    history = {column: list(cells[:-count]) for column, cells in columns.items()}
    expected = {column: [str(cell) for cell in cells[-count:]] for column, cells in columns.items()}
    assert predict_cells(history, time, count) == expected


@pytest.mark.parametrize("frequency", CALENDARS)
def test_next_periods_are_independent_of_row_order_and_format(frequency, tmp_path):
    rng = np.random.default_rng([SEED, *frequency.encode()])
    for column_formats in CALENDARS[frequency]:
        start = pd.Timestamp("1995-01-01") + pd.Timedelta(days=int(rng.integers(7000)))
        row_count = int(rng.integers(20, 30))
        timestamps = pd.date_range(start, periods=row_count + FUTURE_COUNT, freq=frequency)
        frame = pd.DataFrame(format_columns(timestamps[:row_count], column_formats)).assign(
            y=np.arange(row_count) + 0.5
        )
        frame.iloc[rng.permutation(row_count)].to_csv(tmp_path / "series.csv", index=False)
        table = read_table(tmp_path / "series.csv")
        expected = format_columns(timestamps[row_count:], column_formats)
        for columns in ((), list(column_formats)):
            assert predict_cells(table, columns) == expected, (start, columns)
            assert (np.diff(sort_by_time(table, columns, [])[0].get_numbers("y")) == 1).all()


@pytest.mark.parametrize("frequency", ["D", "h", "W", "MS", "B"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
def test_local_times_continue_across_daylight_saving_changes(frequency, zone):
    end = {"Europe/Berlin": "2022-10-30", "America/New_York": "2022-11-06", "Australia/Sydney": "2022-10-02"}
    stop = pd.Timestamp(end[zone]) + pd.Timedelta(hours=4 if frequency == "h" else 48)
    index = pd.date_range("2022-03-01", stop, freq=frequency, tz=zone)
    frame = pd.DataFrame({"y": 1.0}, index=index[:-3].rename("t"))
    expected = {"t": [str(timestamp) for timestamp in index[-3:]]}
    assert predict_cells(frame) == expected
    assert predict_cells(pl.from_pandas(frame.reset_index())) == expected
    assert_continues({"t": [str(timestamp) for timestamp in index]})


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d %H:%M %Z", "%Y-%m-%dT%H:%M:%S%z", lambda t: int(t.timestamp())]
)
def test_time_zone_format_is_preserved(pattern):
    index = pd.date_range("2022-03-01", "2022-11-01", tz="Europe/Paris")
    assert_continues(format_columns(index, {"t": pattern}))


@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "D", "h", "min"])
def test_period_index_continues(frequency):
    index = pd.period_range("2019-11-20", periods=12, freq=frequency)
    expected = [str(period) for period in index[-3:]]
    assert predict_cells(pd.DataFrame({"y": 1.0}, index=index[:-3])[::-1]) == {"index": expected}


def test_multi_index_continues():
    index = pd.MultiIndex.from_product([[2020, 2021], [1, 2, 3, 4]], names=["year", "quarter"])
    assert predict_cells(pd.DataFrame({"y": 1.0}, index=index), count=1) == {
        "year": ["2022"],
        "quarter": ["1"],
    }


def test_business_days_skip_past_and_future_holidays():
    offset = pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())
    days = pd.date_range("2023-01-03", "2023-12-28", freq=offset).strftime("%Y-%m-%d")
    assert_continues({"day": days}, ["day"], count=5)


def test_unknown_holidays_recur_on_their_date():
    days = [day for day in pd.bdate_range("2020-01-01", "2022-03-11") if (day.month, day.day) != (3, 10)]
    assert_continues({"day": [f"{day:%Y-%m-%d}" for day in days]}, ["day"])


def test_long_break_in_business_days_is_missing_period():
    days = pd.bdate_range("2023-02-01", periods=90).delete(slice(30, 45)).strftime("%Y-%m-%d")
    with pytest.raises(FuzzyDSLError, match="missing-period"):
        predict_cells({"day": list(days)}, ["day"])


def test_working_week_may_start_on_sunday():
    days = pd.bdate_range("2023-01-01", periods=22, freq="C", weekmask="Sun Mon Tue Wed Thu")
    assert_continues({"day": days.strftime("%Y-%m-%d")}, ["day"])


@pytest.mark.parametrize("end", [date(2020, 12, 28), date(2021, 1, 11), date(2022, 1, 3), date(2023, 5, 29)])
@pytest.mark.parametrize("column_formats", [{"year": "%G", "week": "%-V"}, {"a": "%G%V"}])
def test_iso_weeks_continue(end, column_formats):
    assert_continues(format_columns([end - timedelta(weeks=i) for i in range(20)][::-1], column_formats))


@pytest.mark.parametrize(
    "columns",
    [
        {"fy": [2020] * 12 + [2021] * 10, "month": [(i + 3) % 12 + 1 for i in range(22)]},
        {"year": [2020] * 5 + [2021] * 2, "doy": [362, 363, 364, 365, 366, 1, 2]},
        {
            "date": ["2020-01-31"] * 24 + ["2020-02-01"] * 24 + ["2020-02-02"],
            "hour": [*range(1, 25)] * 2 + [1],
        },
        {"t": ["97/98", "98/99", "99/00", "00/01", "01/02", "02/03", "03/04"]},
        {"t": [f"{month} 2020" for month in ("Januar", "Februar", "März", "April", "Mai", "Juni", "Juli")]},
        {"t": [f"{hour % 24:02}:00" for hour in range(20, 29)]},
        {"t": [f"2020-01-01 00:00:{tenth / 10:06.3f}" for tenth in range(5, 14)]},
        {"t": [f"{month}/1/2020" for month in range(6, 13)] + [f"{month}/1/2021" for month in range(1, 5)]},
    ],
)
def test_other_layouts_continue(columns):
    assert_continues(columns)


def test_logger_jitter_is_rounded_to_the_sampling_interval():
    cells = [f"2024-01-01 10:{5 * i:02}:{jitter:02}" for i, jitter in enumerate([1, 0, 3, 2, 0, 1])]
    assert predict_cells({"t": cells}, ["t"], 1) == {"t": ["2024-01-01 10:30:00"]}


@pytest.mark.parametrize("low", [1900, 20_000, 200_000, 20_200_000, 1_500_000_000])
def test_measurements_are_not_detected_as_time(low):
    values = low + np.random.default_rng(0).integers(low // 20, size=30)
    assert list(predict_cells({"amount": values})) == ["period"]
