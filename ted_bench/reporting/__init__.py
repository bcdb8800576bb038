"""Layout of results as a page, tables, figures and terminal text."""
