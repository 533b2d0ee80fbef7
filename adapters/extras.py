"""What to tell someone who lacks an optional part."""


def install_command(extra: str) -> str:
    """From wherever botledger itself was installed, which installers record (PEP 610)."""
    import json
    from importlib.metadata import distributions
    from urllib.parse import urlsplit

    for installed in distributions(name="botledger"):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        if "url" in origin and not urlsplit(origin["url"]).password:
            vcs = origin.get("vcs_info")
            url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
            return f'pip install "botledger[{extra}] @ {url}"'
    return f'pip install "PATH_TO_BOTLEDGER[{extra}]"'
