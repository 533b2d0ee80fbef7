from decimal import Decimal

from botledger.domain.bots.savings import Sum, net


def test_the_net_is_negative_when_the_losses_are_greater():
    tokens = {"trim": 1223, "dedupe": 0, "graph": 3015, "reread": 0, "injection": 14755}
    sums = {account: Sum(1, n, Decimal(n) / 10**6) for account, n in tokens.items()}
    assert net(sums) == (-10517, Decimal("-0.010517"))


def test_one_unknown_price_makes_the_dollars_unknown():
    sums = {"trim": Sum(1, 10, Decimal(1)) + Sum(1, 5, None), "summary": Sum(1, 3, Decimal(1))}
    assert net(sums) == (12, None)
