"""Labels as people keep them, and the measures of a model's accuracy against them."""
