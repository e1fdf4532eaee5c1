"""What is known about particular packages, and the program that generates part of it."""
