"""Exporters. Each starts from an `ExportContext`, and reports every construct that its format lacks."""
