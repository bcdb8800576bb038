# A custom table. docs/tables.md lists the other options, such as group, drop and sheet.
path: null
label: null
explanation: null  # one column, or a list of reason or flag columns
