import shlex
from contextlib import chdir

import polars as pl
from playwright.sync_api import expect

import fuzzydsl
from fuzzydsl.cli.main import run_cli


def rerun_command(yaml_path, directory, *extra_arguments):
    """Run the command in the header comment of `yaml_path` in `directory`, with `extra_arguments`."""
    _, *arguments = shlex.split(yaml_path.read_text().splitlines()[0].removeprefix("#"))
    with chdir(directory):
        assert run_cli([*arguments, *extra_arguments]) == 0


def open_library(directory):
    return fuzzydsl.Library(directory / "fuzzydsl-library.sqlite")


def make_linear_table(shift):
    rows = (
        f"{x}\t{x % 7}\t{2 * x + shift + x % 3 / 10}".replace(".", ",")
        for x in [i * 7 % 30 for i in range(30)]
    )
    return "heat\t<i id=injected>noise</i>\tyield\n" + "\n".join(rows)


def paste_table(driver, text):
    driver.click("Paste")
    driver.get_field("Rows").fill(text)
    driver.click_dialog_button("Use this table")


def test_learn_page_cancels_fits_saves_and_adapts(driver, directory):
    driver.open_page("learn")
    driver.save_screenshot("learn-empty")
    paste_table(driver, make_linear_table(0))
    driver['td[data-cell="[0, 2]"]'].fill("0,05")
    driver.page.keyboard.press("Enter")
    driver.expect_text("edited")
    (directory / "hints.fuzzy").write_text(hint := "IF heat IS high THEN yield IS high")
    driver.click("From a file")
    driver.click_dialog_button("hints.fuzzy")
    expect(driver.get_field("Hints")).to_have_value(hint)
    driver.select_option("Method", "slow")
    driver[".fold"].get_by_text("Settings").click()
    driver.get_field("First error").fill("soon")
    driver.expect_text("first_error cannot be soon")
    driver.get_field("First error").fill("321")
    driver.select_option("Mode", "fast")
    driver.save_screenshot("learn-table")
    driver.click("Learn")
    driver.expect_text("mode is fast")
    driver.reload()
    expect(driver[".history"]).to_contain_text("from 321")
    expect(driver[".terms polyline"]).to_have_count(3)
    driver.save_screenshot("learn-running")
    driver.click("Cancel")
    driver.expect_text("Nothing was kept")

    driver.select_option("Method", "self_organising")
    driver.click("Learn")
    driver.expect_text("RMSE on held-out rows")
    driver.save_screenshot("learn-result")
    driver.select_tab("Factors")
    expect(driver[".fuzzydsl td"].first).to_have_text("heat")
    driver.select_tab("Hints")
    driver.expect_text("supported")
    driver.click("Save to the library")
    driver.click_dialog_button("Save")
    driver.expect_text("Saved yield@1")
    yaml_path = driver.download("YAML", directory)
    driver.select_tab("Table")
    assert "0,05" in driver.download("Download", directory).read_text()
    expect(driver["#injected"]).to_have_count(0)
    rerun_command(yaml_path, directory)
    assert fuzzydsl.load(directory / "model.fuzzy") == open_library(directory).load("yield")

    driver.click("Adapt a saved one")
    driver.click("Paste")
    driver.expect_text("Discard the edits?")
    driver.click_dialog_button("Cancel")
    driver.click("Edit as text")
    driver.get_field("Rows").fill(make_linear_table(5))
    driver.click_dialog_button("Use this table")
    expect(driver['td[data-cell="[0, 2]"]']).to_have_text("5,0")
    driver.click("Adapt")
    driver.expect_text("show a shift")
    driver.save_screenshot("adapted")
    driver.click("Save to the library")
    driver.click_dialog_button("Save")
    driver.expect_text("Saved yield@2")
    assert abs(open_library(directory).load("yield").evaluate({"heat": 10})["yield"] - 25.1) < 1

    driver.open_page("library")
    driver.select_tab("Changes from version 1")
    expect(driver[".added"].nth(1)).to_be_visible()
    driver.save_screenshot("library-versions")
    driver.click("Remove")
    driver.click_dialog_button("Remove")
    expect(driver[".report-head .title"]).to_have_text("yield@1")


def test_imputation_download_matches_command_line(driver, directory, tmp_path):
    source = pl.read_csv(directory / "penguins.csv", null_values="NA")
    missing_count = source.null_count().sum_horizontal().item()
    driver.open_page("gaps")
    driver.open_table("penguins.csv")
    driver.expect_text(f"344 rows, 8 columns, {missing_count} gaps")
    driver.save_screenshot("gaps-table")
    driver.page.get_by_text("Only rows with gaps").click()
    expect(driver["td.missing"]).to_have_count(missing_count)
    driver.click("Reading")
    driver.get_field("Gaps").fill("NA, 2009")
    driver.click_dialog_button("Read again")
    driver.expect_text(f"{missing_count + (source['year'] == 2009).sum()} gaps")
    driver.open_table("penguins.csv")
    driver.expect_text(f"8 columns, {missing_count} gaps")
    driver.click("Simulate")
    driver.expect_text("The 90% intervals held")
    driver.save_screenshot("gaps-simulated")
    driver.click("Fill")
    expect(driver["td.filled"]).to_have_count(missing_count)
    driver.save_screenshot("gaps-filled")
    imputed_path = driver.download("Filled table", tmp_path)
    rerun_command(driver.download("YAML", directory), directory)
    assert imputed_path.read_bytes() == (directory / "penguins-filled.csv").read_bytes()
    assert pl.read_csv(driver.download("List of fills", tmp_path)).height == missing_count

    expect(driver["td.filled small"].first).to_contain_text(" to ")
    value = driver["td.filled button"].first.evaluate("(cell) => cell.firstChild.textContent")
    driver["td.filled button"].first.click()
    driver.expect_text("With no known cell it would be")
    driver.select_tab("Rules that fired")
    expect(driver[".fired"].filter(has_text="species IS Adelie").first).to_be_visible()
    driver.save_screenshot("gaps-rules")
    driver.select_tab("Rule file")
    expect(driver[".listing"].filter(has_text="OUTPUT bill_length_mm")).to_be_visible()
    driver.click("Open in Rules")
    expect(driver["output"]).to_have_text(f"{float(value):.4g}")


def test_forecast_is_saved_and_matches_command_line(driver, directory, tmp_path):
    pl.read_csv(directory / "us_macro.csv").select("year", "quarter", "realgdp", "unemp").tail(40).write_csv(
        directory / "economy.csv"
    )
    driver.open_page("library")
    driver.select_tab("Table")
    driver.open_table("economy.csv")
    driver.click("Forecast")
    driver.expect_text("Forecast of unemp")
    driver.click("Keep in the library")
    driver.click_dialog_button("Keep")
    driver.expect_text("Kept as forecast 1, of unemp@1")

    driver.select_tab("Models")
    driver.select_tab("Kept forecasts (1)")
    driver.expect_text("2010Q3")
    driver.save_screenshot("library-kept")
    driver.click("Forecast with it")
    expect(driver[".cell-grid"]).to_be_visible()
    driver.get_field("Periods ahead").fill("6")
    driver.click("Forecast")
    driver.expect_text("2009Q4 to 2011Q1")
    expect(driver.page.get_by_alt_text("The history and the forecast")).to_be_visible()
    forecast_path = driver.download("Values", tmp_path)
    rerun_command(driver.download("YAML", directory), directory, "-o", "again.csv")
    assert forecast_path.read_bytes() == (directory / "again.csv").read_bytes()

    driver.select_tab("Scenario")
    driver.open_table("recession.csv")
    driver.expect_text("Assuming recession.csv")
    driver.click("Forecast")
    driver.expect_text("2009Q4 to 2010Q3")
    assert "--scenario=recession.csv" in driver.download("YAML", tmp_path).read_text()
