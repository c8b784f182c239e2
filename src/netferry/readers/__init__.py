"""The readers, each in a package that defines `READER`. A model's format is told from its content."""
