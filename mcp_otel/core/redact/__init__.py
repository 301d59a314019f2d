"""Make any value or text safe to write.

`values` is the entry point. It masks secrets with `redactor`, whose patterns are in
`secret_shapes`. The other modules keep a caller's arguments out of errors, URLs and statements.
"""
