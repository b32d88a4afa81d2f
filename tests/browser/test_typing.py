"""The editor keeps every keystroke, whatever the server sends while the user types."""

import pytest
from playwright.sync_api import expect

DECLARATIONS = """INPUT temperature [0, 40] TERMS cold, hot
OUTPUT fan [0, 100] TERMS off, fast
"""
RULE = "IF temperature IS cold THEN fan IS off"


@pytest.fixture
def open_text(driver, directory, request):
    """Return a function that saves a text as a rule file, opens it in the editor and returns its path."""

    def open_file(text):
        path = directory / f"{request.node.name.replace('[', '_').rstrip(']')}.fuzzy"
        path.write_text(text)
        driver.open_page()
        driver.click("Open")
        driver.click_dialog_button(path.name)
        expect(driver[".file"]).to_have_text(path.name)
        expect(driver[".cm-content"]).to_contain_text(text.splitlines()[0])
        driver[".cm-content"].focus()
        driver.page.keyboard.press("ControlOrMeta+End")
        return path

    return open_file


def get_editor_text(driver):
    return "\n".join(driver[".cm-line"].all_text_contents())


def save_file(driver):
    driver.page.keyboard.press("ControlOrMeta+s")
    expect(driver[".tag"]).to_be_hidden()


@pytest.mark.parametrize("key_delay_ms", [80, 130, 175, 250])
def test_diagnostics_do_not_overwrite_typed_text(driver, open_text, key_delay_ms):
    path = open_text(DECLARATIONS)
    driver.page.keyboard.type(RULE, delay=key_delay_ms)
    expect(driver[".fired .text"]).to_have_text([RULE])
    assert get_editor_text(driver) == DECLARATIONS + RULE
    save_file(driver)
    assert path.read_text() == DECLARATIONS + RULE


@pytest.mark.parametrize("action", ["Format", "Save"])
def test_actions_during_typing_keep_every_keystroke(driver, open_text, action):
    path = open_text(DECLARATIONS + RULE.lower() + "\n# A")
    button = driver.page.get_by_role("button", name=action, exact=True)
    comment = "every_key_of_this_comment_is_kept"
    for character in comment:
        # A dispatched click leaves the focus in the editor, so the next key overlaps the request.
        button.dispatch_event("click")
        driver.page.keyboard.type(character, delay=10)
    driver.page.keyboard.type("!", delay=1000)
    assert get_editor_text(driver).rstrip().endswith(f"# A{comment}!")
    save_file(driver)
    assert path.read_text() == get_editor_text(driver)


def test_edits_after_formatting_apply_to_formatted_text(driver, open_text):
    path = open_text(DECLARATIONS + "if   temperature is cold then fan is off")
    driver.click("Format")
    expect(driver[".cm-content"]).to_contain_text(RULE)
    driver.insert_text("\nIF temperature IS hot THEN fan IS fsat")
    expect(driver[".under.error"]).to_have_text("fsat")
    save_file(driver)
    assert path.read_text() == get_editor_text(driver)


def test_typed_input_outside_the_slider_range_is_not_clamped(driver, open_text):
    open_text("USE outside = extend\nINPUT x [0, 10]\nOUTPUT y [0, 100]\nALWAYS y = 2 * x + 1\n")
    driver.get_field("x").fill("39.5")
    expect(driver["output"]).to_have_text("80")
    expect(driver.get_field("x")).to_have_value("39.5")
