"""The Shiny app: forms and views, no science."""
