"""What a demanded answer format costs a model."""
