"""The format-neutral description of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fuzzydsl.files import StrPath, write_text
from fuzzydsl.reporting.blocks import DeferredSections, DocumentBlock, DocumentSection, TextBlock
from fuzzydsl.reporting.text import render_blocks
lazy from fuzzydsl.reporting.html import render_page


@dataclass(frozen=True)
class Document:
    """A result's paragraphs, tables and figures. `str` gives the HTML, which a notebook also displays."""

    title: str
    #: In the order of text output.
    contents: Sequence[DocumentSection | DeferredSections] = field(repr=False)
    #: The titles of the sections that HTML puts first. The others follow in the order of `contents`.
    section_order: Sequence[str] = field(default=(), repr=False)

    def compute_details(self) -> Document:
        """Return a copy in which every `DeferredSections` entry is computed, so that rendering is cheap."""
        return replace(self, contents=self._compute_sections())

    @property
    def lead(self) -> str:
        """The paragraph under the title."""
        blocks = [block for section in self._compute_sections() for block in section.blocks]
        return " ".join(block.text for block in blocks if isinstance(block, TextBlock) and block.is_lead)

    @property
    def sections(self) -> list[DocumentSection]:
        """The non-empty sections of the full report, without the lead."""
        sections: dict[str, list[DocumentBlock]] = {title: [] for title in self.section_order}
        for title, blocks in self._compute_sections():
            sections.setdefault(title, []).extend(
                block for block in blocks if not (isinstance(block, TextBlock) and block.is_lead)
            )
        return [DocumentSection(title, blocks) for title, blocks in sections.items() if blocks]

    def render_text(self) -> str:
        """Return the summary that a command prints, which omits every `DeferredSections` entry."""
        return render_blocks(
            block
            for section in self.contents
            if isinstance(section, DocumentSection)
            for block in section.blocks
        )

    def save(self, path: StrPath) -> None:
        """Write the HTML to `path` atomically."""
        write_text(path, str(self))

    def __str__(self) -> str:
        return self._render_html("page.html")

    def _repr_html_(self) -> str:
        return self._render_html("card.html")

    def _render_html(self, template: str) -> str:
        document = self.compute_details()
        return render_page(template, document.title, document.lead, document.sections)

    def _compute_sections(self) -> list[DocumentSection]:
        groups = (
            entry.compute_sections() if isinstance(entry, DeferredSections) else [entry]
            for entry in self.contents
        )
        return [entry for group in groups for entry in group]
