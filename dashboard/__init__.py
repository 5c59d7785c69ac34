"""The dashboard: `plots` draws, `pages` binds state to plots, and `cli` is the command."""
