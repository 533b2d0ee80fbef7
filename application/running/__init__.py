"""Running a confirmed plan.

The `runner` owns a submission from its first commit to its last. For a team it hands over to
`team`. Each package goes its course in `package`, and each of its calls is one Attempt in `call`.
"""
