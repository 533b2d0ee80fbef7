"""Addresses are only classified here. Nothing is sent."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput
from botledger.domain.bots.hosts import grant, is_granted, is_public

NOT_PUBLIC = """0.0.0.0 10.1.2.3 100.100.100.200 127.9.9.9 168.63.129.16 169.254.169.254 172.31.0.1
192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1
fe80::1%eth0 fec0::1 fd00:ec2::254 ff0e::1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1"""


def test_only_the_public_internet_is_public():
    assert list(filter(is_public, NOT_PUBLIC.split())) == []
    assert all(map(is_public, ["93.184.215.14", "172.32.0.1", "2606:2800:21f::1"]))


@given(st.ip_addresses(v=4))
def test_an_address_is_judged_the_same_inside_ipv6(ip):
    assert is_public(str(ip)) == is_public(f"::ffff:{ip}") == is_public(f"64:ff9b::{ip}")


def test_a_grant_is_read_as_people_type_it():
    typed = [" Wiki.LAN. ", "localhost:3000", "http://localhost:3000/", "https://a.lan", "[0::1]:8"]
    read = ["wiki.lan", "localhost:3000", "localhost:3000", "a.lan:443", "[::1]:8"]
    assert list(map(grant, typed)) == read


@pytest.mark.parametrize(
    "typed", ["", "*", "*.lan", "10.0.0.0/8", "a:0", "a:99999", "a/b", "u@a", 1]
)
def test_a_grant_names_one_host(typed):
    with pytest.raises(BadInput, match="not a host"):
        grant(typed)


def test_a_grant_with_a_port_is_for_that_port_alone():
    grants = ["wiki.lan", "[::1]:8"]
    assert is_granted("WIKI.lan.", 1, grants)
    assert is_granted("::1", 8, grants)
    assert not is_granted("::1", 9, grants)
    assert not is_granted("a.wiki.lan", 1, grants)
