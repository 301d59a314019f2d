"""The report: what the history says of a time range, as text, as JSON and as an HTML page.

To add a section, write a module in `sections/` and name it in the list in `contents.py`.
"""
