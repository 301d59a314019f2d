"""`python -m mcp_otel` is the `mcp-otel` command."""

import sys

from mcp_otel.cli import main

sys.exit(main())
