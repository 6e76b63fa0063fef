"""Exports to other runtimes. Each module imports its own library, so is imported only when used."""
