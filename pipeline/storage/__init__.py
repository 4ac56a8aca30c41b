"""Files, tables, spreadsheets and pinned downloads."""
