"""The question inside a rendered prompt, and the dataset's item for it."""
