"""Second opinions on a stratified sample, from a judge or from the user, and what they imply."""
