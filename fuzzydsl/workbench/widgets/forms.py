"""Forms generated from the settings models, so that a new plugin needs no UI code."""

from collections.abc import Callable, Iterable
from typing import Any

from nicegui import ui

from fuzzydsl.config import Config
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.settings import FormField, FormSettings, format_field_value
from fuzzydsl.workbench.state.table_buffer import TableBuffer
from fuzzydsl.workbench.widgets.elements import add_container, add_html


class SettingsForm:
    """A form that edits `settings` through the fields from `list_fields`.

    `validate` raises the errors to display. With an `expansion_label`, all fields except the method are
    collapsed.
    """

    def __init__(
        self,
        settings: FormSettings,
        list_fields: Callable[[], Iterable[FormField]],
        validate: Callable[[], object],
        expansion_label: str = "",
    ) -> None:
        self._settings, self._list_fields, self._validate = settings, list_fields, validate
        self._method_container = add_container("form")
        with (
            ui.expansion(expansion_label).props("dense").classes("fold")
            if expansion_label
            else add_container("")
        ):
            self._settings_container = add_container("form")
        self._error_list = add_html(classes="errors")
        self.refresh()

    def refresh(self) -> None:
        """Rebuild the fields, and validate the settings."""
        self._method_container.clear()
        self._settings_container.clear()
        for field in self._list_fields():
            with self._method_container if field.key == "method" else self._settings_container:
                self._add_field(field)
        self._show_errors()

    def _add_field(self, field: FormField) -> None:
        element = _make_input(field).classes("whole" * (field.widget in ("part", "switch")))
        element.on_value_change(lambda event: self._on_field_change(field, event.value))
        if field.widget == "part":
            element.classes("inner" * ("." in field.key))
            add_html(render_macro("prose", field.help), "whole quiet")
        elif field.help:
            element.props["title"] = field.help.replace("`", "")

    def _on_field_change(self, field: FormField, value: Any) -> None:
        self._settings.set_field(field, value)
        if field.widget == "part":
            self.refresh()
        else:
            self._show_errors()

    def _show_errors(self) -> None:
        try:
            self._validate()
        except FuzzyDSLError as error:
            self._error_list.content = render_macro("errors", error.diagnostics)
        else:
            self._error_list.content = ""


def _make_input(field: FormField) -> ui.select | ui.checkbox | ui.input:
    if field.widget == "switch":
        return ui.checkbox(field.label, value=bool(field.value)).props("dense")
    if field.options:
        selected = field.value if field.value in field.options else None
        select = ui.select(
            list(field.options), label=field.label, value=selected, clearable=field.is_optional
        )
        return select.classes("optional" * field.is_optional)
    placeholder = format_field_value(field.default) or "automatic"
    return ui.input(field.label, value=format_field_value(field.value), placeholder=placeholder)


def add_column_setting(
    label: str, settings: FormSettings, key: str, buffer: TableBuffer, placeholder: str
) -> None:
    """Add a multi-select with `label` and `placeholder` for the column list at `key` of `settings`.

    Names that the table of `buffer` lacks are removed from the setting. Without a table, nothing is added.
    """
    if (table := buffer.table) is None:
        return
    section, name = key.split(".")
    names = getattr(getattr(Config.model_validate({section: {name: settings[key] or ()}}), section), name)
    settings[key] = list(filter(None, map(table.find_column, names)))
    add_column_select(
        label,
        list(table.columns),
        settings[key],
        placeholder,
        lambda selected: settings.__setitem__(key, selected),
    )


def add_column_select(
    label: str,
    columns: list[str],
    selected: list[str],
    placeholder: str,
    on_change: Callable[[list[str]], object],
) -> None:
    """Add a multi-select of `columns` with `label`, which calls `on_change` with the selected names.

    `selected` is the initial selection, and `placeholder` describes an empty one.
    """

    def on_selection(names: list[str]) -> None:
        select.props["display-value"] = ", ".join(names) or placeholder
        on_change(list(names))

    select = ui.select(
        columns, label=label, value=selected, multiple=True, on_change=lambda event: on_selection(event.value)
    )
    on_selection(selected)
