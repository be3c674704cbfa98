"""From a Hub id or a folder to weights on a device, with the checks on the way."""
