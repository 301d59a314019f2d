"""The report's subjects. Each module gathers its data, defines its JSON and lays out its table."""
