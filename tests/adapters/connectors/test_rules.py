import json
import re
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput
from botledger.adapters.settings import from_mapping
from botledger.application.secrets import MASK, Kept, Secrets
from botledger.domain.bots.connector import credential, tool_name

TOKEN = {"token": {"header": "Authorization"}}


@given(st.sets(st.text(max_size=80) | st.text("a._", max_size=3), max_size=8))
def test_every_tool_gets_its_own_name_that_vendors_accept(tools):
    names = {tool_name("kit", tool) for tool in tools}
    assert len(names) == len(tools)
    assert all(re.fullmatch(r"kit__[A-Za-z0-9_-]{0,59}", name) for name in names)


@given(st.text('XYZ089+/"\\&é~?', min_size=12, max_size=40), st.binary(max_size=5))
def test_a_credential_is_masked_in_its_common_encodings(value, around):
    secrets, raw = Secrets(kept=lambda: Kept.of([value])), around + value.encode() + around
    in_base64 = (encode(raw).decode() for encode in (b64encode, urlsafe_b64encode))
    for form in (value, json.dumps(value), quote_plus(value), raw.hex(), *in_base64):
        masked = secrets.mask(form)
        assert MASK in masked
        assert len(masked.replace(MASK, "")) <= 4 * len(around) + 4


@pytest.mark.parametrize("value", ["abc", " ", None, "two\nlines", "pässword", "x" * 20_000])
def test_what_cannot_be_a_header_is_refused_unshown(value):
    with pytest.raises(BadInput, match=r"^A credential .* Enter it again\.$"):
        credential(value, in_header=True)


@pytest.mark.parametrize(
    ("connector", "told"),
    [
        ({}, "a command or a url"),
        ({"comand": "x"}, "Did you mean 'command'"),
        ({"command": "x", "timeout_s": 0}, "above 0"),
        ({"command": "x", "env": {"GITHUB_TOKEN": "hunter2"}}, "settings hold no secrets"),
        ({"command": "x", "credentials": TOKEN}, 'env = "NAME"'),
        ({"url": "https://a.example", "headers": {"Authorization": "hunter2"}}, "no secrets"),
        ({"url": "https://a.example", "headers": {"X": "hunter2\r\nY: z"}}, "no header can"),
        ({"url": "https://me:hunter2@a.example"}, "a password"),
        ({"url": "http://a.example", "credentials": TOKEN}, "unencrypted"),
    ],
)
def test_wrong_settings_are_refused_without_their_values(connector, told):
    with pytest.raises(BadInput, match=told) as refusal:
        from_mapping({"connectors": {"kit": connector}})
    assert "hunter2" not in str(refusal.value)
