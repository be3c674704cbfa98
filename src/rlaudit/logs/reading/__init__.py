"""From the paths that the user gives to rollouts. Nothing here grades.

1. `files` finds the log files, and what their paths say: run, step, split and task.
2. `planning` samples the files, and has `detection` give each set of like files a `FieldMapping`.
3. `rows` applies the mapping, and turns each row into rollouts.
4. `questions` finds the question in a prompt, and the dataset's item for it.

To support a trainer or a harness, add a `Layout` to `layouts.py`. To support a field's name, add it
to `rlaudit.data.usual_names`.
"""
