"""What the other tests show as refused is reachable without snigate."""

import pytest


@pytest.mark.parametrize("user_defined", [False, True])
def test_a_container_with_no_filter_reaches_the_mocks(internet, engine, user_defined):
    internet.web("any.example.com")
    box = engine.start("--network", engine.network() if user_defined else "bridge")
    assert box.fetch("https://any.example.com/", status=0).stdout == "hello from any.example.com\n"
    assert internet.dns.asked("any.example.com")
