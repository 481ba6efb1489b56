"""The nearest-neighbour paper's settings, grid, tables and guard."""
