import pytest
from playwright.sync_api import expect

import fuzzydsl

INCOMPLETE_RULES = """INPUT load [0, 10]
  low = triangle(0, 0, 4)
  high = triangle(6, 10, 10)
OUTPUT speed [0, 6] TERMS slow, fast
IF load IS low THEN speed IS slow
IF load IS high THEN speed IS fast
"""


def open_rules(driver, name):
    driver.click("Open")
    driver.click_dialog_button(name)
    expect(driver[".file"]).to_have_text(name)


def test_input_changes_update_output_fired_rules_and_plot(driver, directory):
    driver.open_page()
    open_rules(driver, "tipper.fuzzy")
    expect(driver[".token-keyword"].first).to_have_text("INPUT")
    driver.get_field("service").fill("0")
    driver.get_field("food").fill("0")
    expect(driver["output"]).to_have_text("5 %")  # Only `cheap` fires, and its centroid is 5.
    expect(driver[".fired .text"]).to_have_text(["IF service IS poor OR food IS rancid THEN tip IS cheap"])
    initial_plot = driver[".picture img"].get_attribute("src")
    for slider in driver[".q-slider"].all():
        slider.hover()
        driver.page.mouse.down()
        driver.page.mouse.move(1300, slider.bounding_box()["y"], steps=4)
        driver.page.mouse.up()
    expect(driver["output"]).to_have_text("25 %")
    expect(driver.get_field("food")).to_have_value("10")
    expect(driver[".picture img"]).not_to_have_attribute("src", initial_plot)
    driver[".fired"].click()
    expect(driver[".cm-activeLine"]).to_contain_text("tip IS generous")

    open_rules(driver, "penguins.fuzzy")
    driver.get_field("flipper_length_mm").fill("207")
    driver.get_field("bill_depth_mm").fill("19")
    driver.select_option("sex", "male")
    row = {"flipper_length_mm": 207, "bill_depth_mm": 19, "sex": "male"}
    expected_mass = fuzzydsl.load(directory / "penguins.fuzzy").evaluate(row)["body_mass_g"]
    expect(driver["output"]).to_have_text(f"{expected_mass:.0f} g")


def test_edits_update_findings_and_survive_reload_and_conflict(driver, directory):
    driver.open_page()
    driver.click("New")
    expect(driver[".file"]).to_have_text("untitled.fuzzy")
    driver.insert_text(INCOMPLETE_RULES + "if load is hihg then speed is fast", replace=True)
    expect(driver[".cm-line.flagged.error .under"]).to_have_text("hihg")
    driver.expect_text("did you mean high?")
    driver.save_screenshot("syntax-error")
    driver.insert_text(INCOMPLETE_RULES.replace("IF", "if"), replace=True)
    expect(driver[".findings"]).to_contain_text("no rule fires")
    driver.get_field("load").fill("0")
    expect(driver["output"]).to_have_text("2")  # The centroid of a right triangle on [0, 6] is 6 / 3.
    driver.click("Try it")
    expect(driver["output"]).to_have_text("no answer")
    assert 4 <= float(driver.get_field("load").input_value()) <= 6
    driver.save_screenshot("uncovered-region")
    driver.select_option("Plot", "Coverage")
    expect(driver.page.get_by_alt_text("The coverage of the rules")).to_be_visible()

    driver.reload()
    expect(driver[".cm-content"]).to_contain_text("if load IS low")
    driver.click("Format")
    expect(driver[".cm-content"]).to_contain_text("IF load IS low")
    driver.click("Save")
    driver.get_field("File name").fill("../escaped")
    driver.click_dialog_button("Save")
    driver.expect_text("outside the directory")
    driver.click_dialog_button("Close")
    driver.click("Save")
    driver.get_field("File name").fill("motor")
    driver.click_dialog_button("Save")
    expect(driver[".tag"]).to_be_hidden()
    assert fuzzydsl.load(directory / "motor.fuzzy") == fuzzydsl.parse(INCOMPLETE_RULES)
    assert not (directory.parent / "escaped.fuzzy").exists()

    (directory / "motor.fuzzy").write_text("# theirs")
    driver.insert_text("# mine")
    driver.page.keyboard.press("ControlOrMeta+s")
    driver.expect_text("The file has changed on disk")
    driver.save_screenshot("conflict")
    assert (directory / "motor.fuzzy").read_text() == "# theirs"
    driver.click_dialog_button("Overwrite")
    expect(driver[".tag"]).to_be_hidden()
    assert (directory / "motor.fuzzy").read_text().endswith("# mine")


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
def test_import_and_html_escaping_of_names(driver, directory, tmp_path, browser):
    driver.open_page()
    fuzzydsl.load(directory / "tipper.fuzzy").save(tmp_path / "meal.fll")
    driver.click("Import")
    driver.save_screenshot("import")
    driver.upload("meal.fll", (tmp_path / "meal.fll").read_bytes())
    driver.expect_text("Imported, with remarks")
    driver.click_dialog_button("Close")
    expect(driver[".file"]).to_have_text("meal.fuzzy")
    expect(driver[".cm-content"]).to_contain_text("THEN tip IS generous")

    name = "<i id=injected>{{ 6 * 7 }}</i>"
    driver.insert_text(
        INCOMPLETE_RULES.replace("load", f'"{name}"').replace("slow", f'"{name}"'), replace=True
    )
    expect(driver[".control .name"]).to_have_text([name])
    driver.get_field(name).fill("1")
    expect(driver[".fired"]).to_contain_text(name)
    expect(driver[".findings"]).to_contain_text(name)
    driver.insert_text("x" * 1_000_000)
    driver.expect_text("too much to change at once")
    driver.reload()
    expect(driver[".answer"]).to_contain_text(name)
    expect(driver["#injected"]).to_have_count(0)

    with browser.new_page() as second_page:
        second_page.goto(driver.page.url)
        driver.expect_text("Rules is open in another tab")
        second_page.get_by_role("button", name="New").click()
        second_page.get_by_role("button", name="Discard").click()
        expect(second_page.locator(".file")).to_have_text("untitled.fuzzy")
