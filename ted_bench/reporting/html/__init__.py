"""The structure and the template of the report page."""
