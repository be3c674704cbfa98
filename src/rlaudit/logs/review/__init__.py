"""Labels on a stratified sample, from a judge model or the user, and the rates they correct."""
