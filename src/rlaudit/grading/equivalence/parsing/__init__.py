"""From the text of an answer to its tree: normalise the notation, tokenise, and parse."""
