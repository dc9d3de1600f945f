"""The one scorer: the few operations over plain arrays that every model compiles to."""
