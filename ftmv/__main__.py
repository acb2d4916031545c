"""`python -m ftmv`."""

from ftmv.cli import main

raise SystemExit(main())
