"""Trains the models that recognise adverbs.

`data` holds a task's rows and features, `models` what is trained, and `methods` how it is trained.
The modules beside them do the running: `plan` lists a task's runs, `runner` turns each run into
one of `jobs`, and `trainer` is the loop that all networks share.
"""
