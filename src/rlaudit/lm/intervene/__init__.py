"""Changes to a model: neuron scaling, activation patching and fine-tuning."""
