"""The block-by-block analyses that locate memorised answers."""
