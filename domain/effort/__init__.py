"""How hard a model should think on its next request.

`difficulty` scores the prompt, `rounds` judges what the tools have been doing, and `scheduler`
settles the two in one order, on the `ladder` of levels that the model declares.
"""
