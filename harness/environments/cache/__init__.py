"""The folder in which downloads, prefixes and the answers of registries are kept."""
