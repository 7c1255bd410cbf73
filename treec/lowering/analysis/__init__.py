"""What a model's cuts reveal about its training table. Nothing here changes a model.

A table can hold 0.1 as float64 or as float32, and those are different numbers. A scaler widens
the gap, since it computes in the type that it is given. Trees often cut exactly at a scaled
training value, so the last bit decides which branch a row takes. To answer as the library does,
treec must therefore imitate the float type of the training table, even for a CSV file or a C
caller that has no such type. No library records the type, but the last bits of the cuts show it.

- `column_cuts` collects each column's cuts, and the steps between the column and the trees.
- `grids` guesses the training values beside those cuts, and tries each arithmetic on them.
- `precision` weighs that evidence, and gives the verdict.
"""
