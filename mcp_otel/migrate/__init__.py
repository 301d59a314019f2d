"""The codemod and the audit behind `mcp-otel migrate`.

`run` applies the `rules` to each file. The rules ask `analysis` what the code means, and return
edits made with `editing`. `files` finds, parses and writes the files.

Code is read with `ast`, which is several times faster than libcst and so can afford to follow names
through a whole project. libcst edits each call, and reads syntax that is newer than the running
Python. The edits are spliced into the original text, so no other byte can change.
"""
