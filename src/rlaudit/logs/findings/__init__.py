"""Turn the rates into findings in plain words, and check the `--fail-on` conditions."""
