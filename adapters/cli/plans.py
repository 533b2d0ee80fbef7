"""A preview, for a program and for a person, and back from the file that it was saved in."""

import json
from collections.abc import Iterator, Mapping

from attrs import asdict

from botledger.adapters.cli.layout import facts, paragraph, table
from botledger.adapters.cli.shell import with_flags
from botledger.application.log.codec import encode
from botledger.application.previews import Preview
from botledger.domain.errors import BadInput, StalePreview
from botledger.domain.money import dollars
from botledger.domain.proposal import Package


def as_json(preview: Preview) -> dict[str, object]:
    """`preview` is what gets confirmed. The rest is derived from it, to be read."""
    return {
        "mode": preview.request.mode,
        "preset": preview.request.preset,
        "difficulty": preview.difficulty,
        "packages": [_package(preview, package) for package in preview.packages],
        "estimate_usd": preview.estimate_usd,
        "hold_usd": preview.hold_usd,
        "folder": preview.proposal.folder,
        "confirmations": preview.confirmations,
        "unknowns": preview.proposal.unknowns,
        "warnings": preview.warnings,
        "evidence": preview.evidence,
        "gap": preview.proposal.gap,
        "preview": json.loads(preview.to_json()),
    }


def from_json(saved: object, name: str) -> Preview:
    if not isinstance(saved, dict) or "preview" not in saved:
        raise BadInput(f"{name} is not a plan. Save one with `botledger plan TASK --json`.")
    preview = Preview.from_json(json.dumps(saved["preview"]))
    # Whoever approved the file read the derived figures, so those must be the true ones.
    if json.loads(encode(as_json(preview))) != saved:
        raise StalePreview(f"{name} was changed after it was made. Make a new plan.")
    return preview


def _package(preview: Preview, package: Package) -> dict[str, object]:
    reasons = preview.proposal.reasons
    return asdict(package, recurse=False) | {
        "route": package.route,
        "effort": package.effort,
        "estimate_usd": package.estimate_usd,
        "hold_usd": package.hold_usd,
        "worst_case_usd": package.worst_case_usd,
        "rejections": [asdict(r) | {"reason": reasons.get(r.route)} for r in package.rejections],
    }


def lines(preview: Preview) -> Iterator[str]:
    """Everything that the plan rests on."""
    request, proposal = preview.request, preview.proposal
    for package in preview.packages:
        yield from _choices(package, named=request.mode == "team")
        yield ""
    if proposal.reasons:
        reasons = [(route, with_flags(why)) for route, why in proposal.reasons.items()]
        yield from table(("~Rejected", "~Why"), reasons)
        yield ""
    gap = f"A plan that scores up to {proposal.gap:.3g} more may exist." if proposal.gap else None
    yield from facts(
        [
            ("Plan", f"{request.mode}, {request.preset}, difficulty {preview.difficulty:.2f}"),
            ("Folder", proposal.folder),
            ("Estimate", dollars(preview.estimate_usd)),
            ("At most", dollars(preview.hold_usd)),
            ("Evidence", preview.evidence),
            ("Search", gap),
            *(("Unknown", unknown) for unknown in proposal.unknowns),
            *(("Confirm", item.text) for item in preview.confirmations),
            *(("Warning", with_flags(warning)) for warning in preview.warnings),
        ]
    )


def _choices(package: Package, *, named: bool) -> Iterator[str]:
    about = f"{package.category}, {package.band}, quality floor {package.floor:.2f}"
    after = f", after {', '.join(package.after)}" if package.after else ""
    yield from paragraph(f"{package.id if named else 'Task'}: {about}{after}")
    yield from table(
        ("", "~Route", "Effort", ">Quality", ">Score", ">Estimate", ">Hold"),
        [
            (
                _mark(package, place),
                choice.route,
                choice.effort,
                None if choice.quality is None else f"{choice.quality:.2f}",
                f"{choice.score:.3f}",
                dollars(choice.estimate_usd),
                dollars(choice.hold_usd),
            )
            for place, choice in enumerate(package.callable, 1)
        ],
    )


def _mark(package: Package, place: int) -> str:
    if place > len(package.choices):
        return "review"
    return f"{place}." if package.reach else "*" if place == 1 else ""


def question(preview: Preview) -> Iterator[str]:
    """What a person needs in order to say yes."""
    rows = [
        (p.id, p.route, ", ".join(c.route for c in p.callable[1:]) or None, dollars(p.estimate_usd))
        for p in preview.packages
    ]
    start = 0 if preview.request.mode == "team" else 1
    columns = "~Package", "~Route", "~May go on to", ">Estimate"
    yield from table(columns[start:], [row[start:] for row in rows])
    yield ""
    for sentence in (*preview.warnings, *(item.text for item in preview.confirmations)):
        yield from paragraph(with_flags(sentence))


def side_by_side(previews: Mapping[str, Preview]) -> Iterator[str]:
    each = list(previews.values())
    routes = [{package.id: _route(package) for package in p.packages} for p in each]
    rows = [(id, *(by_id.get(id) for by_id in routes)) for id in routes[0]]
    rows.append(("Estimate", *(dollars(preview.estimate_usd) for preview in each)))
    rows.append(("At most", *(dollars(preview.hold_usd) for preview in each)))
    yield from table(("~", *(f"~{preset}" for preset in previews)), rows)
    if warned := [(preset, w) for preset, preview in previews.items() for w in preview.warnings]:
        yield from ("", *facts((preset, with_flags(warning)) for preset, warning in warned))


def _route(package: Package) -> str:
    return f"{package.route} ({package.effort})" if package.effort else package.route
