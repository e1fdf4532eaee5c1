"""The one builder: sources and a toolchain in, a cached wheel out."""
