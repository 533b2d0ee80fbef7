"""Ready-made team tasks. Each is only text, to be used as it is or edited first."""

from attrs import frozen

from botledger.domain.request import check_choice


@frozen
class Template:
    name: str
    title: str
    task: str
    criteria: tuple[str, ...]

    def about(self, material: str) -> str:
        """The task, with the material fenced so that its own lists do not become packages."""
        inert = material.replace("```", "~~~")
        return f"{self.task}\n\n```\n{inert}\n```"


TEMPLATES = (
    Template(
        "project-check",
        "Project check",
        "A health check of the project below.\n"
        "1. Describe its purpose, its structure and how its parts depend on each other.\n"
        "2. Review the code for bugs and security risks.\n"
        "3. Assess its tests, and name the behaviour that they leave unchecked.\n"
        "4. After step 2, propose fixes in order of urgency.",
        (
            "Every finding names the file or passage that shows it.",
            "What was seen is kept apart from what is suspected.",
            "Each fix says how to confirm that it worked.",
        ),
    ),
    Template(
        "organise-docs",
        "Organise documentation",
        "A reorganisation of the documentation below.\n"
        "1. Summarise what each part covers, and for whom.\n"
        "2. Identify what is repeated, contradictory, out of date or missing.\n"
        "3. After step 2, draft a new outline and rewrite the text to fit it.",
        (
            "No fact in the original is lost, and none is invented.",
            "Each topic has one home.",
            "Contradictions that the material cannot settle are listed as questions.",
        ),
    ),
    Template(
        "compare-approaches",
        "Compare approaches",
        "A comparison of the approaches below.\n"
        "1. List the requirements and constraints that a choice must meet.\n"
        "2. After step 1, compare the approaches on benefit, cost and risk.\n"
        "3. After step 2, recommend one, with a small trial that would verify the choice.",
        (
            "Every approach is judged by the same measures.",
            "Assumptions are stated.",
            "The recommendation says what would change it.",
        ),
    ),
)


def template(name: str) -> Template:
    by_name = {each.name: each for each in TEMPLATES}
    check_choice(name, tuple(by_name), "template")
    return by_name[name]
