"""Send encoded OTLP to an endpoint: for the export, for `check` and for `history --send`."""
