"""Find, read and edit the files in which hosts list their MCP servers."""
