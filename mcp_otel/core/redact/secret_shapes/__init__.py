"""The shapes that a secret can have, one kind to a module. `redactor` runs them over a text.

A new token prefix goes in `tokens`, a field name in `field_names`, and a program's password flag
in `command_lines`. Every pattern must take time that is linear in its input.
"""
