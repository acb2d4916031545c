"""The maths: arrays in, arrays out. Imports nothing else of ftmv."""
