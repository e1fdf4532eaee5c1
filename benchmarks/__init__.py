"""crashmatrix beside what people use today, on the same work. docs/benchmarks.md has the method."""
