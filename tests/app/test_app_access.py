"""Who gets in, and how the command refuses."""

from urllib.parse import urlsplit

import httpx
import pytest

websockets = pytest.importorskip("websockets")


def test_every_address_needs_the_token_or_the_cookie_that_it_gives(app):
    with httpx.Client(base_url=app.base, trust_env=False) as client:
        for path in ("", "?token=", "?token=wrong", "?token=é", "static/app.js"):
            assert client.get(path).status_code == 403
        assert client.post("upload/1", content=b"x").status_code == 403
        first = client.get(app.url)
        assert "default-src 'self'" in first.headers["content-security-policy"]
        assert app.url.split("=")[1] not in first.headers["set-cookie"]
        assert client.get("static/app.js").status_code == 200
        assert client.post("upload/1", content=b"x").status_code == 404


def test_the_websocket_needs_the_cookie_and_the_apps_own_page(app):
    from websockets.sync.client import connect

    cookie = {"Cookie": httpx.get(app.url, trust_env=False).headers["set-cookie"].split(";")[0]}
    address, own = f"ws://{urlsplit(app.base).netloc}/websocket/", app.base.rstrip("/")
    for origin, headers in ((own, {}), ("http://127.0.0.1:1", cookie)):
        with pytest.raises(websockets.InvalidStatus, match="403"):
            connect(address, origin=origin, additional_headers=headers, proxy=None).close()
    with connect(address, origin=own, additional_headers=cookie, proxy=None) as socket:
        assert "sessionId" in socket.recv(30)


def test_a_taken_port_and_an_empty_token_are_refused(app, cli):
    assert "Cannot use port" in cli("app", "--port", urlsplit(app.base).port).stderr
    assert "--token must consist of" in cli("app", "--token", "").stderr
