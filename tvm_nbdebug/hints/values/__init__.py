"""Rules that read the values of a running program.

Each folder is one stage of working with TVM. The modules beside them are what rules share: `edits` and `declarations`
change the user's code, `arrays` converts their data, and `wording` names a model's values.
"""
