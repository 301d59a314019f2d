"""Work out what a project's code means: its scopes, imports, contexts and servers."""
