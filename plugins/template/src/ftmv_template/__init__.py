"""A plugin for ftmv. Keep this file light: ftmv imports it whenever it looks for plugins."""
